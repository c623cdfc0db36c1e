# For docker-compose.yml. A name has an address for each replica, and each is scraped.
global:
  scrape_interval: 10s
  evaluation_interval: 10s

rule_files: [alerts.yaml]

scrape_configs:
  - job_name: setpoint-state
    scheme: https
    tls_config: {ca_file: /secrets/ca.crt, server_name: state}
    dns_sd_configs:
      - {names: [state], type: A, port: 7490, refresh_interval: 10s}

  - job_name: setpoint-worker
    scheme: https
    tls_config: {ca_file: /secrets/ca.crt, server_name: worker}
    dns_sd_configs:
      - {names: [worker], type: A, port: 7490, refresh_interval: 10s}

  - job_name: setpoint-provider
    scheme: https
    tls_config: {ca_file: /secrets/ca.crt, server_name: provider}
    dns_sd_configs:
      - names: [provider-postgres, provider-nats, provider-kubernetes, provider-compose, provider-workloads, provider-sim]
        type: A
        port: 7490
        refresh_interval: 10s
      # This name has no address without the profile terraform.
      - {names: [provider-terraform], type: A, port: 7490, refresh_interval: 30s}
    relabel_configs:
      - {source_labels: [__meta_dns_name], target_label: service}

  - job_name: setpoint-console
    dns_sd_configs:
      - {names: [console], type: A, port: 7490, refresh_interval: 10s}

  - job_name: setpoint-notifier
    scheme: https
    tls_config: {ca_file: /secrets/ca.crt, server_name: notifier}
    dns_sd_configs:
      - {names: [notifier], type: A, port: 7490, refresh_interval: 10s}
