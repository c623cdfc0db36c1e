terraform {
  required_providers {
    aws    = { source = "registry.terraform.io/hashicorp/aws" }
    random = { source = "registry.terraform.io/hashicorp/random" }
  }
}

variable "endpoint" {}
variable "code" {}

provider "aws" {
  region            = "us-east-1"
  access_key        = "dummy-aws-key"
  secret_key        = "dummy-aws-key"
  s3_use_path_style = true
  endpoints {
    s3             = var.endpoint
    iam            = var.endpoint
    ec2            = var.endpoint
    sts            = var.endpoint
    sqs            = var.endpoint
    sns            = var.endpoint
    logs           = var.endpoint
    ssm            = var.endpoint
    secretsmanager = var.endpoint
    dynamodb       = var.endpoint
    lambda         = var.endpoint
    kms            = var.endpoint
  }
  default_tags {
    tags = { project = "shop" }
  }
}

provider "aws" {
  alias             = "west"
  region            = "us-west-2"
  access_key        = "dummy-aws-key"
  secret_key        = "dummy-aws-key"
  s3_use_path_style = true
  endpoints {
    s3             = var.endpoint
    iam            = var.endpoint
    ec2            = var.endpoint
    sts            = var.endpoint
    sqs            = var.endpoint
    sns            = var.endpoint
    logs           = var.endpoint
    ssm            = var.endpoint
    secretsmanager = var.endpoint
    dynamodb       = var.endpoint
    lambda         = var.endpoint
    kms            = var.endpoint
  }
}
