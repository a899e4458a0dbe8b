# What tests/bench/aws-interop has each provider create for the other. The endpoint and the keys come from variables.

terraform {
  required_providers {
    aws = { source = "registry.terraform.io/hashicorp/aws" }
  }
}

provider "aws" {
  region                      = "eu-west-1"
  skip_credentials_validation = true
  skip_metadata_api_check     = true
  skip_requesting_account_id  = true

  default_tags {
    tags = { team = "shop" }
  }
}

resource "aws_sqs_queue" "plain" {
  name = "plain"
}

resource "aws_sqs_queue" "orders" {
  name                       = "orders"
  delay_seconds              = 5
  visibility_timeout_seconds = 120
  kms_master_key_id          = "alias/aws/sqs"
  redrive_policy             = jsonencode({ deadLetterTargetArn = aws_sqs_queue.plain.arn, maxReceiveCount = 4 })
  tags                       = { tier = "gold" }

  policy = <<-EOT
    {
      "Version": "2012-10-17",
      "Statement": [{ "Effect": "Allow", "Principal": "*", "Action": ["sqs:SendMessage"], "Resource": "*" }]
    }
  EOT

  timeouts {
    create = "5m"
  }
}

resource "aws_sqs_queue" "events" {
  name_prefix                 = "events-"
  region                      = "us-west-2"
  fifo_queue                  = true
  content_based_deduplication = true
  tags                        = {}
}

resource "aws_sqs_queue_policy" "plain" {
  queue_url = aws_sqs_queue.plain.url
  policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Principal = "*", Action = "sqs:SendMessage", Resource = aws_sqs_queue.plain.arn }]
  })
}

data "aws_sqs_queue" "orders" {
  name = aws_sqs_queue.orders.name
}

output "found" {
  value = data.aws_sqs_queue.orders
}
