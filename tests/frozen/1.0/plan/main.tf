variable "motto" { sensitive = true }

resource "frozen_thing" "shrunk" {
  name = "shrunk"
  size = 2
}

resource "frozen_thing" "grown" {
  name = "grown"
  size = 2
}

resource "frozen_thing" "drifted" {
  name = "drifted"
  size = 5
}

resource "frozen_thing" "vanished" { name = "vanished" }

resource "frozen_thing" "new" {
  name   = "new"
  labels = { hidden = var.motto }
  ports  = [frozen_thing.grown.revision]
}

data "frozen_thing" "new" { id = frozen_thing.new.id }

resource "frozen_ticket" "it" { stall_at = "sent" }

resource "terraform_data" "place" { input = data.frozen_thing.new.size }

resource "frozen_thing" "after" { name = "moved" }

moved {
  from = frozen_thing.before
  to   = frozen_thing.after
}

resource "frozen_thing" "imported" { name = "imported" }

import {
  to = frozen_thing.imported
  id = "things/imported"
}

removed {
  from = frozen_thing.forgotten
  lifecycle { destroy = false }
}

output "late" { value = frozen_thing.new.revision }

output "planned_at" { value = plantimestamp() }
