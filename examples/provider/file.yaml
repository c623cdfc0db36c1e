# docs/guides/providers.md says how to try this.
apiVersion: files.example.com/v1
kind: ProviderConfig
metadata:
  name: default
spec:
  folder: /tmp/setpoint-files
---
apiVersion: files.example.com/v1
kind: File
metadata:
  name: greeting
  annotations:
    setpoint.dev/external-name: greeting.txt
spec:
  forProvider:
    content: |
      Hello from Setpoint.
