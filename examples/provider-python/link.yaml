# docs/guides/providers.md says how to try this.
apiVersion: links.example.com/v1
kind: ProviderConfig
metadata:
  name: default
spec:
  folder: /tmp/setpoint-links
---
apiVersion: links.example.com/v1
kind: Link
metadata:
  name: current
spec:
  forProvider:
    to: releases/1
