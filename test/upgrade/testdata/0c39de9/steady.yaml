# These resources become Ready, and their manifests stay as they are.
apiVersion: v1
kind: Secret
metadata: {name: lock}
stringData: {password: open-sesame}
---
apiVersion: sim.setpoint.dev/v1
kind: Widget
metadata: {name: base, labels: {tier: base}}
spec:
  forProvider: {data: {size: 9007199254740993}}
---
apiVersion: sim.setpoint.dev/v1
kind: Gadget
metadata: {name: user}
spec:
  forProvider: {data: {size: {$from: widget/base, path: status.atProvider.data.size}}}
---
apiVersion: sim.setpoint.dev/v1
kind: Gizmo
metadata: {name: anonymous}
spec: {forProvider: {}}
---
apiVersion: yard.terraform.setpoint.dev/v1
kind: ProviderConfig
metadata: {name: default}
spec: {endpoint: yard}
---
# Its spec names the external resource, and no mapping says so.
apiVersion: yard.terraform.setpoint.dev/v1
kind: Crate
metadata: {name: named}
spec:
  forProvider: {name: named, material: oak, password: {$from: secret/lock, key: password}}
  writeConnectionSecretToRef: {name: named-key}
---
apiVersion: yard.terraform.setpoint.dev/v1
kind: Crate
metadata: {name: unnamed}
spec:
  forProvider: {material: pine, tags: {owner: ops}}
---
# A mapping says which attribute is its name.
apiVersion: yard.terraform.setpoint.dev/v1
kind: ToolShed
metadata: {name: mapped}
spec:
  forProvider: {material: tin}
---
apiVersion: setpoint.dev/v1
kind: KindDefinition
metadata: {name: shelves.example.com}
spec:
  apiVersion: example.com/v1
  kind: Shelf
  schema:
    type: object
    properties:
      crates: {type: array, items: {type: string}}
  children:
    - {apiVersion: sim.setpoint.dev/v1, kind: Widget}
    - {apiVersion: yard.terraform.setpoint.dev/v1, kind: Crate}
  controller:
    provider: compose
    config:
      resources:
        - id: label
          template:
            apiVersion: sim.setpoint.dev/v1
            kind: Widget
            metadata: {name: "${self.metadata.name}-label"}
            spec: {forProvider: {}}
        - id: crates
          forEach: {crate: "${self.spec.crates}"}
          template:
            apiVersion: yard.terraform.setpoint.dev/v1
            kind: Crate
            metadata: {name: "${self.metadata.name}-${crate}"}
            spec:
              deletionPolicy: Delete
              forProvider: {name: "${self.metadata.name}-${crate}", material: oak, note: "${label.status.atProvider.name}"}
---
apiVersion: setpoint.dev/v1
kind: KindDefinition
metadata: {name: racks.example.com}
spec:
  apiVersion: example.com/v1
  kind: Rack
  children: [{apiVersion: example.com/v1, kind: Shelf}]
  controller:
    provider: compose
    config:
      resources:
        - id: shelf
          template:
            apiVersion: example.com/v1
            kind: Shelf
            metadata: {name: "${self.metadata.name}-top"}
            spec: {crates: [left, right]}
---
apiVersion: example.com/v1
kind: Rack
metadata: {name: rack}
