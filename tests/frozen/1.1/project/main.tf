terraform {
  backend "local" {}
}

provider "vault" { shelf = "shelf" }

resource "vault_token" "ci" {
  name = "ci"
  days = 7
}
