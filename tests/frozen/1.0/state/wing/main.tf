variable "name" {}

resource "frozen_thing" "it" {
  name = var.name
}
