# A definition without a controller makes a kind that a client of the API runs.
apiVersion: setpoint.dev/v1
kind: KindDefinition
metadata:
  name: notes.example.com
spec:
  apiVersion: example.com/v1
  kind: Note
  description: A text that is kept in a file.
  schema:
    type: object
    required: [text]
    properties:
      text: {type: string}
  printerColumns:
    - {name: File, path: status.file}
