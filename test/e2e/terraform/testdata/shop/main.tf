data "aws_caller_identity" "current" {}
data "aws_region" "current" {}

locals {
  name = "shop"
  apps = { api = { memory = 256 }, worker = { memory = 512 } }
}

module "network" {
  source = "./network"
  name   = local.name
  zones  = ["${data.aws_region.current.name}a", "${data.aws_region.current.name}b"]
}

module "app" {
  source   = "./app"
  for_each = local.apps
  name     = "${local.name}-${each.key}"
  memory   = each.value.memory
  code     = var.code
  table    = aws_dynamodb_table.orders.arn
  environment = {
    BUCKET       = aws_s3_bucket.assets.id
    DATABASE_URL = "postgres://${each.key}:${random_password.database.result}@db.example.com/shop"
    LOG_LEVEL    = "info"
  }
}

resource "random_password" "database" {
  length  = 24
  special = false
}

resource "aws_kms_key" "main" {
  description             = "Seals the parameters of ${local.name}"
  deletion_window_in_days = 7
}

resource "aws_kms_alias" "main" {
  name          = "alias/${local.name}"
  target_key_id = aws_kms_key.main.key_id
}

resource "aws_ssm_parameter" "password" {
  name   = "/${local.name}/database/password"
  type   = "SecureString"
  key_id = aws_kms_key.main.arn
  value  = random_password.database.result
}

resource "aws_ssm_parameter" "release" {
  name  = "/${local.name}/release"
  type  = "String"
  value = "set by the pipeline"
  lifecycle {
    ignore_changes = [value]
  }
}

resource "aws_secretsmanager_secret" "database" {
  name = "${local.name}-database"
}

resource "aws_secretsmanager_secret_version" "database" {
  secret_id     = aws_secretsmanager_secret.database.id
  secret_string = jsonencode({ user = "shop", password = random_password.database.result })
}

resource "aws_s3_bucket" "assets" {
  bucket = "${local.name}-assets"
  tags   = { env = "production" }
  lifecycle {
    prevent_destroy = true
  }
}

resource "aws_s3_bucket_versioning" "assets" {
  bucket = aws_s3_bucket.assets.id
  versioning_configuration {
    status = "Enabled"
  }
}

resource "aws_s3_bucket_public_access_block" "assets" {
  bucket              = aws_s3_bucket.assets.id
  block_public_acls   = true
  block_public_policy = true
}

resource "aws_s3_bucket_policy" "assets" {
  bucket = aws_s3_bucket.assets.id
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect    = "Allow"
      Action    = "s3:*"
      Principal = { AWS = "arn:aws:iam::${data.aws_caller_identity.current.account_id}:root" }
      Resource  = [aws_s3_bucket.assets.arn, "${aws_s3_bucket.assets.arn}/*"]
    }]
  })
}

resource "aws_iam_policy" "assets" {
  name   = "assets"
  policy = <<-POLICY
    {
      "Version": "2012-10-17",
      "Statement": [{"Effect": "Allow", "Action": "s3:*", "Resource": ${jsonencode([aws_s3_bucket.assets.arn])}}]
    }
  POLICY
}

resource "aws_s3_object" "index" {
  bucket       = aws_s3_bucket.assets.id
  key          = "index.html"
  content      = "<h1>${title(local.name)}</h1>"
  content_type = "text/html"
}

resource "aws_dynamodb_table" "orders" {
  name         = "${local.name}-orders"
  billing_mode = "PAY_PER_REQUEST"
  hash_key     = "customer"
  range_key    = "number"
  dynamic "attribute" {
    for_each = { customer = "S", number = "N" }
    content {
      name = attribute.key
      type = attribute.value
    }
  }
}

resource "aws_s3_bucket" "backups" {
  provider = aws.west
  bucket   = "${local.name}-backups"
}

resource "aws_sns_topic" "alerts" {
  provider = aws.west
  name     = "${local.name}-alerts"
}

resource "aws_sqs_queue" "alerts" {
  provider = aws.west
  name     = "${local.name}-alerts"
}

resource "aws_sns_topic_subscription" "alerts" {
  provider  = aws.west
  topic_arn = aws_sns_topic.alerts.arn
  protocol  = "sqs"
  endpoint  = aws_sqs_queue.alerts.arn
}
