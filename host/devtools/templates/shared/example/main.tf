terraform {
  required_providers {
    {{name}} = { source = "bulkhead.local/wasm/{{name}}" }
  }
}

provider "{{name}}" {
  folder = "notes"
}

variable "text" {
  type    = string
  default = "Hello"
}

resource "{{name}}_note" "greeting" {
  name = "greeting"
  text = var.text
}

output "size" {
  value = {{name}}_note.greeting.size
}
