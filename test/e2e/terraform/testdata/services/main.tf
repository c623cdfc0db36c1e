locals {
  services = { orders = 5, stock = 10 }
}

resource "random_pet" "site" {}

resource "random_password" "login" {
  for_each = local.services
  length   = 24
  special  = false
}

resource "postgresql_role" "readers" {
  name = "readers"
}

resource "postgresql_role" "service" {
  for_each         = local.services
  name             = each.key
  login            = true
  password         = random_password.login[each.key].result
  connection_limit = each.value
  roles            = [postgresql_role.readers.name]
}

resource "postgresql_database" "shop" {
  name  = "shop"
  owner = postgresql_role.service["orders"].name
  lifecycle {
    prevent_destroy = true
  }
}

resource "postgresql_schema" "reports" {
  name     = "reports"
  database = postgresql_database.shop.name
  owner    = postgresql_role.service["stock"].name
}

resource "postgresql_grant" "usage" {
  role        = postgresql_role.readers.name
  database    = postgresql_database.shop.name
  schema      = postgresql_schema.reports.name
  object_type = "schema"
  privileges  = ["USAGE"]
}

resource "postgresql_default_privileges" "tables" {
  role        = postgresql_role.readers.name
  database    = postgresql_database.shop.name
  schema      = postgresql_schema.reports.name
  owner       = postgresql_role.service["stock"].name
  object_type = "table"
  privileges  = ["SELECT"]
}

resource "tls_private_key" "key" {
  count       = 2
  algorithm   = "ECDSA"
  ecdsa_curve = "P256"
}

resource "tls_self_signed_cert" "authority" {
  private_key_pem       = tls_private_key.key[0].private_key_pem
  is_ca_certificate     = true
  validity_period_hours = 8760
  allowed_uses          = ["cert_signing"]
  subject {
    common_name = "${random_pet.site.id} authority"
  }
}

resource "tls_cert_request" "server" {
  private_key_pem = tls_private_key.key[1].private_key_pem
  dns_names       = [for name in keys(local.services) : "${name}.${random_pet.site.id}.example.com"]
  subject {
    common_name = "server"
  }
}

resource "tls_locally_signed_cert" "server" {
  cert_request_pem      = tls_cert_request.server.cert_request_pem
  ca_private_key_pem    = tls_private_key.key[0].private_key_pem
  ca_cert_pem           = tls_self_signed_cert.authority.cert_pem
  validity_period_hours = 720
  allowed_uses          = ["server_auth"]
}

resource "local_file" "chain" {
  filename = "${var.files}/chain.pem"
  content  = "${tls_locally_signed_cert.server.cert_pem}${tls_self_signed_cert.authority.cert_pem}"
}

resource "local_file" "url" {
  filename = "${var.files}/url"
  content  = "postgres://orders:${random_password.login["orders"].result}@db/${postgresql_database.shop.name}"
}

resource "local_sensitive_file" "settings" {
  filename = "${var.files}/settings.json"
  content  = jsonencode({ user = "stock", password = random_password.login["stock"].result, template = "$${HOME} <&>" })
}
