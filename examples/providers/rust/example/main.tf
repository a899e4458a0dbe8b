terraform {
  required_providers {
    acme = { source = "bulkhead.local/wasm/acme" }
  }
}

variable "endpoint" {
  description = "Where the API lives."
  type        = string
}

variable "note" {
  type    = string
  default = "Orders to ship"
}

# The token comes from ACME_TOKEN.
provider "acme" {
  endpoint = var.endpoint
}

resource "acme_queue" "orders" {
  note = var.note
}

output "id" {
  value = acme_queue.orders.id
}
