terraform {
  backend "local" {}
}

provider "frozen" {
  alias = "other"
}

resource "frozen_thing" "full" {
  name     = "full"
  size     = 7
  note     = sensitive("hush")
  pin      = "1234"
  phrase   = "sesame"
  document = jsonencode({ a = [1] })
  extra    = { exact = 123456789012345678901234567890.5, mixed = [true, "é", null] }
  ports    = [80, 443]
  tags     = ["b", "a"]
  labels   = { open = "yes", hidden = sensitive("hush") }
  pair     = ["one", 2]
  owner    = { team = "ops", active = true }
  limit    = { most = 3 }
  rule { to = "first" }
  rule { to = "second" }
  peer { at = "near" }
  disk "root" { gb = 20 }
  timeouts { create = "1m" }
}

resource "frozen_thing" "counted" {
  provider   = frozen.other
  count      = 1
  name       = "counted_${count.index}"
  depends_on = [frozen_thing.full]
  lifecycle { create_before_destroy = true }
}

module "wing" {
  source   = "./wing"
  for_each = { "east \"side\"" = "east" }
  name     = each.value
}

resource "frozen_ticket" "it" {}

data "frozen_thing" "full" {
  id = frozen_thing.full.id
}

resource "local_file" "motd" {
  filename = "motd.txt"
  content  = "Size ${data.frozen_thing.full.size}\n"
}

resource "terraform_data" "note" {
  input = { list = [1, "two"] }
}

output "extra" { value = frozen_thing.full.extra }

output "pin" {
  value     = frozen_thing.full.pin
  sensitive = true
}
