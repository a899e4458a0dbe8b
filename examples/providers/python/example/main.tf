terraform {
  required_providers {
    nomadvars = { source = "bulkhead.local/wasm/nomadvars" }
  }
}

variable "log_level" {
  type    = string
  default = "info"
}

# Both are written at once, to one variable.
resource "nomadvars_item" "web" {
  for_each = { log_level = var.log_level, region = "west" }

  path  = "shop/web"
  key   = each.key
  value = each.value
}
