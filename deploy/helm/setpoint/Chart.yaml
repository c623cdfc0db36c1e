apiVersion: v2
name: setpoint
description: Keeps external resources, such as databases and streams, in the state that you declare
type: application
version: 0.1.0
# Draining uses the sleep action of preStop.
kubeVersion: ">=1.30.0-0"
