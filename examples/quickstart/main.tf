# A tiny web site: a page for each ship, and an index that links to them.

variable "title" {
  description = "The heading of every page"
  type        = string
  default     = "The fleet"
}

variable "ships" {
  description = "What each ship carries, by the ship's name"
  type        = map(string)
  default = {
    albatross = "tea"
    kestrel   = "timber"
    petrel    = "letters home"
  }
}

data "local_file" "style" {
  filename = "${path.module}/style.css"
}

locals {
  page = "${path.module}/page.html.tftpl"
}

resource "local_file" "ship" {
  for_each = var.ships

  filename        = "${path.module}/site/${each.key}.html"
  file_permission = "0644"
  content = templatefile(local.page, {
    title = "${var.title}: ${title(each.key)}"
    style = trimspace(data.local_file.style.content)
    items = ["Carries ${each.value}.", "<a href=\"index.html\">Back</a>"]
  })
}

resource "local_file" "index" {
  filename        = "${path.module}/site/index.html"
  file_permission = "0644"
  content = templatefile(local.page, {
    title = var.title
    style = trimspace(data.local_file.style.content)
    items = [for name, page in local_file.ship : "<a href=\"${basename(page.filename)}\">${title(name)}</a>"]
  })
}

output "index" {
  description = "The page to open"
  value       = local_file.index.filename
}

output "pages" {
  value = { for name, page in local_file.ship : name => page.filename }
}
