variable "text" { default = "planned" }

resource "terraform_data" "it" {
  input = var.text
}

output "it" { value = terraform_data.it.output }
