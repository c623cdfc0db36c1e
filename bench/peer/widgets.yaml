apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: widgets.sim.setpoint.dev
spec:
  group: sim.setpoint.dev
  scope: Namespaced
  names: {kind: Widget, listKind: WidgetList, plural: widgets, singular: widget}
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [forProvider]
              properties:
                managementPolicies:
                  type: array
                  items:
                    type: string
                    enum: [Observe, Create, Update, Delete, LateInitialize, "*"]
                providerConfigRef:
                  type: object
                  required: [kind, name]
                  properties:
                    kind: {type: string}
                    name: {type: string}
                writeConnectionSecretToRef:
                  type: object
                  required: [name]
                  properties:
                    name: {type: string}
                forProvider:
                  type: object
                  required: [data]
                  properties:
                    data:
                      type: object
                      required: [serial, colour, replicas]
                      properties:
                        serial: {type: integer, format: int64}
                        colour: {type: string}
                        replicas: {type: integer, format: int64, minimum: 0}
                        notes: {type: string}
                        tags:
                          type: object
                          additionalProperties: {type: string}
            status:
              type: object
              properties:
                observedGeneration: {type: integer, format: int64}
                lastHandledReconcileAt: {type: string}
                conditions:
                  type: array
                  items:
                    type: object
                    required: [type, status, reason, lastTransitionTime]
                    properties:
                      type: {type: string}
                      status: {type: string}
                      reason: {type: string}
                      message: {type: string}
                      lastTransitionTime: {type: string, format: date-time}
                      observedGeneration: {type: integer, format: int64}
