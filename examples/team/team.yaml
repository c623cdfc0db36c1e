apiVersion: example.com/v1
kind: Team
metadata:
  name: payments
spec:
  members: [api, batch]
