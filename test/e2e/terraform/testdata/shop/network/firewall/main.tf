terraform {
  required_providers {
    aws = { source = "registry.terraform.io/hashicorp/aws" }
  }
}

variable "name" {}
variable "vpc" {}
variable "ports" { default = [80, 443] }
variable "contact" {
  default   = "call 555 0100"
  sensitive = true
}

resource "aws_security_group" "this" {
  name   = var.name
  vpc_id = var.vpc.id
  dynamic "ingress" {
    for_each = var.ports
    content {
      from_port   = ingress.value
      to_port     = ingress.value
      protocol    = "tcp"
      description = var.contact
      cidr_blocks = [var.vpc.cidr_block]
    }
  }
  egress {
    from_port   = 0
    to_port     = 0
    protocol    = "-1"
    cidr_blocks = ["0.0.0.0/0"]
  }
}
