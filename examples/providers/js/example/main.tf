terraform {
  required_providers {
    nomadmeta = { source = "bulkhead.local/wasm/nomadmeta" }
  }
}

variable "owner" {
  type    = string
  default = "platform"
}

# Both are written at once, to one namespace.
resource "nomadmeta_entry" "label" {
  for_each = { owner = var.owner, tier = "gold" }

  key   = each.key
  value = each.value
}
