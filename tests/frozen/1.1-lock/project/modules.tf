module "git" {
  source = "github.com/acme/modules//queue?ref=v1"
}

module "archive" {
  source = "http://127.0.0.1:5001/queue.tgz//queue?signature=abc"
}

module "registry" {
  source  = "127.0.0.1:5001/acme/queue/aws"
  version = "~> 1.0"
}

output "words" {
  value = [module.git.word, module.archive.word, module.registry.word]
}
