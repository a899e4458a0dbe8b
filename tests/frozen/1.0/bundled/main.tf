resource "aws_sqs_queue" "failed" {
  name       = "frozen-failed.fifo"
  fifo_queue = true
}

resource "aws_sqs_queue" "orders" {
  name           = "frozen-orders.fifo"
  fifo_queue     = true
  delay_seconds  = 5
  redrive_policy = jsonencode({ deadLetterTargetArn = aws_sqs_queue.failed.arn, maxReceiveCount = 4 })
  tags           = { tier = "gold" }
}

resource "aws_sqs_queue_policy" "failed" {
  queue_url = aws_sqs_queue.failed.url
  policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Deny", Principal = "*", Action = "sqs:*", Resource = aws_sqs_queue.failed.arn }]
  })
}

resource "kafka_topic" "it" {
  name               = "frozen"
  partitions         = 2
  replication_factor = 1
  config             = { "retention.ms" = "60000" }
}

resource "kafka_acl" "it" {
  resource_type       = "Topic"
  resource_name       = kafka_topic.it.name
  acl_principal       = "User:frozen"
  acl_host            = "*"
  acl_operation       = "Read"
  acl_permission_type = "Allow"
}

resource "local_file" "it" {
  filename = "things/plain"
  content  = "hello"
}

resource "local_sensitive_file" "it" {
  filename       = "things/hidden"
  content_base64 = "/wA="
}

resource "nomad_namespace" "it" {
  name = "frozen"
  meta = { tier = "gold" }
  capabilities { disabled_task_drivers = ["raw_exec"] }
}

resource "nomad_variable" "it" {
  namespace = nomad_namespace.it.name
  path      = "app/login"
  items     = { password = "hush" }
}

resource "nomad_job" "it" {
  purge_on_destroy = true
  jobspec          = <<-EOT
    variable "namespace" { type = string }
    job "web" {
      namespace = var.namespace
      group "app" {
        count = 2
        task "main" {
          driver = "docker"
          config { image = "web:1" }
        }
      }
    }
  EOT
  hcl2 { vars = { namespace = nomad_namespace.it.name } }
}

resource "restapi_object" "it" {
  path = "/things"
  data = jsonencode({ id = "a", size = 1 })
}

resource "terraform_data" "it" {
  input            = { ports = [80, 443] }
  triggers_replace = "first"
}
