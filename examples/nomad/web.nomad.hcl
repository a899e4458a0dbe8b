variable "namespace" {
  type = string
}

variable "replicas" {
  type = number
}

job "web" {
  namespace = var.namespace

  group "web" {
    count = var.replicas

    task "nginx" {
      driver = "docker"

      config {
        image   = "nginx:1.29"
        volumes = ["local:/usr/share/nginx/html"]
      }

      template {
        destination = "local/index.html"
        data        = "{{ with nomadVar \"nomad/jobs/web\" }}{{ .greeting }}{{ end }}"
      }
    }
  }
}
