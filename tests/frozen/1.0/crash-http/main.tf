resource "frozen_thing" "finished" { name = "finished" }

resource "frozen_thing" "stalled" {
  for_each = toset(["intended", "sent", "exists", "complete"])
  name     = each.key
  stall_at = each.key
}

resource "frozen_ticket" "it" { stall_at = "sent" }

resource "frozen_thing" "updated" {
  name     = "updated"
  size     = 2
  stall_at = "updated"
}

resource "frozen_thing" "aside" {
  name = "aside_new"
  lifecycle { create_before_destroy = true }
}

resource "frozen_thing" "swapped" {
  name = "swapped_new"
  lifecycle { create_before_destroy = true }
}
