# The address and the token come from NOMAD_ADDR and NOMAD_TOKEN.
provider "nomad" {}

variable "replicas" {
  type    = number
  default = 2
}

resource "nomad_namespace" "shop" {
  name        = "shop"
  description = "The web shop"
}

resource "nomad_variable" "web" {
  namespace = nomad_namespace.shop.name
  path      = "nomad/jobs/web"
  items     = { greeting = "Welcome" }
}

resource "nomad_job" "web" {
  jobspec          = file("web.nomad.hcl")
  purge_on_destroy = true

  hcl2 {
    vars = {
      namespace = nomad_variable.web.namespace
      replicas  = var.replicas
    }
  }
}
