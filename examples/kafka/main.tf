variable "bootstrap_servers" {
  type    = list(string)
  default = ["localhost:9092"]
}

variable "partitions" {
  type    = number
  default = 3
}

# TLS and the login come from the KAFKA_* variables.
provider "kafka" {
  bootstrap_servers = var.bootstrap_servers
}

resource "kafka_topic" "payments" {
  name               = "shop.payments"
  partitions         = var.partitions
  replication_factor = -1

  config = {
    "retention.ms" = 7 * 24 * 60 * 60 * 1000
  }
}

resource "kafka_acl" "billing_topic" {
  for_each = toset(["Describe", "Read"])

  resource_type       = "Topic"
  resource_name       = kafka_topic.payments.name
  acl_principal       = "User:billing"
  acl_host            = "*"
  acl_operation       = each.key
  acl_permission_type = "Allow"
}

resource "kafka_acl" "billing_groups" {
  resource_type                = "Group"
  resource_name                = "billing-"
  resource_pattern_type_filter = "Prefixed"
  acl_principal                = "User:billing"
  acl_host                     = "*"
  acl_operation                = "Read"
  acl_permission_type          = "Allow"
}
