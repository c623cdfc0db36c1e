# What an application needs, as one resource: a login, a database that only it may connect
# to, and a stream. The Secret of the same name has the connection URL under the key url.
apiVersion: setpoint.dev/v1
kind: KindDefinition
metadata:
  name: appdatabases.example.com
spec:
  apiVersion: example.com/v1
  kind: AppDatabase
  description: An application's Postgres database and login, and its NATS stream.
  schema:
    type: object
    properties:
      connectionLimit: {type: integer, minimum: 1, default: 20, description: The most sessions at once.}
      eventsMaxAge: {type: string, description: "How long the stream keeps a message, such as 24h. For ever, if absent."}
      postgresConfig: {type: string, default: default, description: The ProviderConfig of the Postgres server.}
      natsConfig: {type: string, default: default, description: The ProviderConfig of the NATS server.}
      configNamespace: {type: string, description: "Where those two are, if they are shared from another namespace."}
      # It has no default, so that without it a delete takes --delete-data.
      deletionPolicy: {type: string, enum: [Delete, Orphan], description: What a delete does to the data.}
  printerColumns:
    - {name: DATABASE, path: status.database}
    - {name: SECRET, path: status.secret}
  children:
    - {apiVersion: postgres.setpoint.dev/v1, kind: Role}
    - {apiVersion: postgres.setpoint.dev/v1, kind: Database}
    - {apiVersion: postgres.setpoint.dev/v1, kind: Grant}
    - {apiVersion: nats.setpoint.dev/v1, kind: Stream}
  controller:
    provider: compose
    config:
      variables:
        # The name in both servers, of at most 63 bytes. Its middle is for people. The hash
        # makes it unique, since neither a namespace nor a name can have a slash.
        outsideName: >-
          app_${cel.bind(
            words, (self.metadata.namespace + '_' + self.metadata.name).replace('-', '_').replace('.', '_'),
            size(words) > 38 ? words.substring(0, 38) : words
          )}_${hash(self.metadata.namespace + '/' + self.metadata.name).substring(0, 20)}
      resources:
        - id: role
          template:
            apiVersion: postgres.setpoint.dev/v1
            kind: Role
            metadata:
              name: ${self.metadata.name}
              annotations: {setpoint.dev/external-name: "${outsideName}"}
            spec:
              providerConfigRef: {name: "${self.spec.postgresConfig}", namespace: "${self.spec.?configNamespace}"}
              deletionPolicy: ${self.spec.?deletionPolicy}
              writeConnectionSecretToRef: {name: "${self.metadata.name}"}
              forProvider:
                login: true
                connectionLimit: ${self.spec.connectionLimit}
                connectionDatabase: ${outsideName}
        - id: database
          template:
            apiVersion: postgres.setpoint.dev/v1
            kind: Database
            metadata:
              name: ${self.metadata.name}
              annotations: {setpoint.dev/external-name: "${outsideName}"}
            spec:
              providerConfigRef: {name: "${self.spec.postgresConfig}", namespace: "${self.spec.?configNamespace}"}
              deletionPolicy: ${self.spec.?deletionPolicy}
              forProvider:
                owner: {$from: "role/${self.metadata.name}", path: status.atProvider.name}
                revokePublicOnCreate: true
        # The database is created closed to other logins, and this keeps it so.
        - id: noPublicAccess
          template:
            apiVersion: postgres.setpoint.dev/v1
            kind: Grant
            metadata:
              name: ${self.metadata.name}
            spec:
              providerConfigRef: {name: "${self.spec.postgresConfig}", namespace: "${self.spec.?configNamespace}"}
              forProvider:
                role: PUBLIC
                database: {$from: "database/${self.metadata.name}", path: status.atProvider.name}
                objectType: database
                privileges: []
        - id: stream
          template:
            apiVersion: nats.setpoint.dev/v1
            kind: Stream
            metadata:
              name: ${self.metadata.name}
              annotations: {setpoint.dev/external-name: "${outsideName}"}
            spec:
              providerConfigRef: {name: "${self.spec.natsConfig}", namespace: "${self.spec.?configNamespace}"}
              deletionPolicy: ${self.spec.?deletionPolicy}
              forProvider:
                subjects: ["${outsideName}.>"]
                maxAge: ${self.spec.?eventsMaxAge}
      status:
        database: ${database.status.atProvider.name}
        secret: ${role.spec.writeConnectionSecretToRef.name}
        stream: ${stream.status.atProvider.name}
        subjects: ${stream.status.atProvider.subjects}
---
apiVersion: example.com/v1
kind: AppDatabase
metadata:
  name: storefront
spec:
  eventsMaxAge: 24h
