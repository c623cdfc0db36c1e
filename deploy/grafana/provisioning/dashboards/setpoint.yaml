# Each JSON file in deploy/grafana/dashboards becomes a dashboard.
apiVersion: 1
providers:
  - {name: setpoint, folder: Setpoint, type: file, options: {path: /etc/setpoint/dashboards}}
