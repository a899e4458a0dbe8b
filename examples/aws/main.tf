variable "team" {
  default = "shop"
}

provider "aws" {
  default_tags {
    tags = { team = var.team }
  }
}

resource "aws_sqs_queue" "failed" {
  name                      = "shop-orders-failed"
  message_retention_seconds = 14 * 24 * 3600
}

resource "aws_sqs_queue" "orders" {
  name                       = "shop-orders"
  visibility_timeout_seconds = 120
  redrive_policy             = jsonencode({ deadLetterTargetArn = aws_sqs_queue.failed.arn, maxReceiveCount = 4 })
}

resource "aws_sqs_queue_policy" "tls_only" {
  queue_url = aws_sqs_queue.orders.url
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect    = "Deny"
      Principal = "*"
      Action    = "sqs:*"
      Resource  = aws_sqs_queue.orders.arn
      Condition = { Bool = { "aws:SecureTransport" = false } }
    }]
  })
}

output "url" {
  value = aws_sqs_queue.orders.url
}
