# Registers the provider of Teams.
apiVersion: setpoint.dev/v1
kind: Provider
metadata:
  name: teams
spec:
  address: 127.0.0.1:7412
