# The built-in mapping of cyrilgdn/postgresql. A read, unlike an import, lets the plugin choose the default database.
plugin: postgresql
config: {singleTenant: true}
partialUpdates: true
local: [if_not_exists]
types:
  postgresql_role:
    lookup: {import: "{name}"}
  postgresql_database:
    holdsData: true
    lookup: {import: "{name}"}
  postgresql_schema:
    holdsData: true
    lookup: {read: "[{database}.]{name}"}
  postgresql_extension:
    lookup: {read: "[{database}.]{name}"}
  # The server refuses a second function of one signature.
  postgresql_function:
    refusesDuplicates: true
  postgresql_publication:
    lookup: {read: "[{database}.]{name}"}
  postgresql_subscription:
    lookup: {read: "[{database}.]{name}"}
  # A slot holds the changes that its consumer has yet to read.
  postgresql_replication_slot:
    holdsData: true
    lookup: {read: "[{database}.]{name}"}
  postgresql_physical_replication_slot:
    holdsData: true
    lookup: {import: "{name}"}
  postgresql_server:
    lookup: {import: "{server_name}"}
  postgresql_user_mapping:
    masked: [options]
    lookup: {read: "{user_name}.{server_name}"}
  postgresql_security_label:
    lookup: {read: "{label_provider}.{object_type}.{object_name}"}
  # The creates of these three first revoke the privileges or the membership that the role has.
  postgresql_grant:
    lookup:
      read: "{role}"
      names: [role, database, object_type, schema, objects, columns]
      noImport: true
      absentWhen: &none {privileges: '^(\[\])?$'}
      # The plugin can read a column's privileges only one by one.
      unless: {object_type: ^column$}
  postgresql_default_privileges:
    lookup: {read: "{role}", names: [role, database, owner, object_type, schema], noImport: true, absentWhen: *none}
  postgresql_grant_role:
    lookup: {read: "{role}", names: [role, grant_role], noImport: true}
