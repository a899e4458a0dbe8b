terraform {
  required_providers {
    tickets = { source = "acme/tickets", version = "~> 1.0" }
    things  = { source = "community/things", version = "~> 1.0" }
  }
}
