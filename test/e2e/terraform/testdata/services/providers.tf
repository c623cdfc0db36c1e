terraform {
  required_providers {
    local      = { source = "registry.terraform.io/hashicorp/local" }
    postgresql = { source = "registry.terraform.io/hashicorp/postgresql" }
    random     = { source = "registry.terraform.io/hashicorp/random" }
    tls        = { source = "registry.terraform.io/hashicorp/tls" }
  }
}

variable "files" {}
variable "server" {
  type = object({ host = string, port = number, username = string, password = string, sslmode = string })
}

provider "postgresql" {
  host     = var.server.host
  port     = var.server.port
  username = var.server.username
  password = var.server.password
  sslmode  = var.server.sslmode
}
