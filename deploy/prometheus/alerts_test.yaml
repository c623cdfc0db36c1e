# For `promtool test rules`. Each alert has a series that fires it and one that nearly does.
rule_files: [alerts.yaml]
evaluation_interval: 1m

tests:
  - name: one replica of state is enough
    interval: 1m
    input_series:
      - {series: 'up{job="setpoint-state", instance="a"}', values: 0x10}
      - {series: 'up{job="setpoint-state", instance="b"}', values: 1x4 0x5}
    alert_rule_test:
      - {eval_time: 4m, alertname: SetpointStateDown}
      - eval_time: 7m
        alertname: SetpointStateDown
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: No replica of the state service answers.}

  - name: replicas that have left service discovery count as down
    interval: 1m
    input_series:
      - {series: 'up{job="setpoint-state", instance="a"}', values: 1 1 stale}
    alert_rule_test:
      - eval_time: 4m
        alertname: SetpointStateDown
        exp_alerts:
          - exp_labels: {severity: critical, job: setpoint-state}
            exp_annotations: {summary: No replica of the state service answers.}

  - name: another installation's replicas do not hide that one has none
    interval: 1m
    input_series:
      - {series: 'up{job="setpoint-state", namespace="staging"}', values: 1x5}
      - {series: 'up{job="setpoint-worker", namespace="staging"}', values: 1x5}
      - {series: 'up{job="setpoint-worker", namespace="prod"}', values: 1x5}
    alert_rule_test:
      - eval_time: 4m
        alertname: SetpointStateDown
        exp_alerts:
          - exp_labels: {severity: critical, namespace: prod}
            exp_annotations: {summary: No replica of the state service answers.}

  - name: what waits for a target fires, though no queue or sweep is late
    interval: 1m
    input_series:
      - {series: 'setpoint_passes_total{provider="aws", outcome="deferred"}', values: 0+28x20}
      - {series: 'setpoint_passes_total{provider="nats", outcome="deferred"}', values: 0+28x5 140x14}
      - {series: 'setpoint_sweep_lag_seconds{job="setpoint-state"}', values: 0x20}
      - {series: 'setpoint_oldest_check_seconds{job="setpoint-worker"}', values: 0+60x20}
    alert_rule_test:
      - eval_time: 20m
        alertname: SetpointWorkHeldBack
        exp_alerts:
          - exp_labels: {severity: warning, provider: aws}
            exp_annotations: {summary: A rate limit or a slow target keeps holding back work for the provider aws.}
      - eval_time: 20m
        alertname: SetpointSweepsLate
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: A check for drift is 20m 0s overdue.}

  - name: a blip of the store or the bus is let pass
    interval: 1m
    input_series:
      - {series: 'setpoint_store_up{instance="a"}', values: 1 1 0x3}
      - {series: 'setpoint_store_up{instance="b"}', values: 1x4 0}
      - {series: 'setpoint_bus_connected{instance="a"}', values: 1 1 0x3}
      - {series: 'setpoint_bus_connected{instance="b"}', values: 1x3 0 0}
    alert_rule_test:
      - eval_time: 5m
        alertname: SetpointStoreUnreachable
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: The replica a cannot read Postgres.}
      - eval_time: 5m
        alertname: SetpointBusDisconnected
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: a cannot reach NATS.}

  - name: each installation has its own workers, and one alert for all its replicas
    interval: 1m
    input_series:
      - {series: 'setpoint_workers{namespace="prod", instance="a"}', values: 0x5}
      - {series: 'setpoint_workers{namespace="prod", instance="b"}', values: 0x5}
      - {series: 'setpoint_workers{namespace="staging", instance="c"}', values: 1x5}
    alert_rule_test:
      - eval_time: 5m
        alertname: SetpointNoWorkers
        exp_alerts:
          - exp_labels: {severity: critical, namespace: prod}
            exp_annotations: {summary: "No worker is running, so nothing is reconciled."}

  - name: a large apply may wait longer than an edit
    interval: 1m
    input_series:
      - {series: 'setpoint_queue_oldest_seconds{lane="edit"}', values: 120x10}
      - {series: 'setpoint_queue_oldest_seconds{lane="bulk"}', values: 120x10}
      - {series: 'setpoint_queue_oldest_seconds{lane="retry"}', values: 900x10}
    alert_rule_test:
      - {eval_time: 4m, alertname: SetpointBacklogOld}
      - eval_time: 6m
        alertname: SetpointBacklogOld
        exp_alerts:
          - exp_labels: {severity: warning, lane: edit}
            exp_annotations: {summary: Work in the edit lane has waited for 2m 0s.}
          - exp_labels: {severity: warning, lane: retry}
            exp_annotations: {summary: Work in the retry lane has waited for 15m 0s.}

  - name: lag fires once it has passed its limit
    interval: 1m
    input_series:
      - {series: setpoint_relay_lag_seconds, values: 59x20 90x20}
      - {series: setpoint_sweep_lag_seconds, values: 299x20 360x20}
    alert_rule_test:
      - {eval_time: 20m, alertname: SetpointRelayLagging}
      - {eval_time: 20m, alertname: SetpointSweepsLate}
      - eval_time: 40m
        alertname: SetpointRelayLagging
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: Changes have not been published for 1m 30s.}
      - eval_time: 40m
        alertname: SetpointSweepsLate
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: A check for drift is 6m 0s overdue.}

  - name: a provider that restarts is not down
    interval: 1m
    input_series:
      - {series: 'setpoint_provider_errors_total{provider="postgres", verb="describe"}', values: 0+30x10}
      - {series: 'setpoint_provider_errors_total{provider="nats", verb="describe"}', values: 0x5 9x4}
      - {series: 'setpoint_provider_errors_total{provider="nats", verb="create"}', values: 0+30x10}
    alert_rule_test:
      - eval_time: 8m
        alertname: SetpointProviderDown
        exp_alerts:
          - exp_labels: {severity: critical, provider: postgres}
            exp_annotations: {summary: Workers cannot reach the provider postgres.}

  - name: a few failing checks are for the alert on resources
    interval: 1m
    input_series:
      - {series: 'setpoint_drift_checks_total{provider="postgres"}', values: 0+100x40}
      - {series: 'setpoint_provider_errors_total{provider="postgres", verb="check"}', values: 0+50x40}
      - {series: 'setpoint_drift_checks_total{provider="nats"}', values: 0+100x40}
      - {series: 'setpoint_provider_errors_total{provider="nats", verb="check"}', values: 0+20x40}
      - {series: 'setpoint_resources{health="failing"}', values: 0x10 20x30}
      - {series: 'setpoint_resources{health="ready"}', values: 80x40}
    alert_rule_test:
      - eval_time: 30m
        alertname: SetpointChecksFailing
        exp_alerts:
          - exp_labels: {severity: warning, provider: postgres}
            exp_annotations: {summary: 50% of the drift checks of the provider postgres fail.}
      - {eval_time: 20m, alertname: SetpointResourcesFailing}
      - eval_time: 30m
        alertname: SetpointResourcesFailing
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Resources are failing: 20."}

  - name: a hold that is soon approved is let pass, and replicas are not added up
    interval: 1m
    input_series:
      - {series: 'setpoint_held_steps{instance="a"}', values: 0 1x5 0x3 2x19}
      - {series: 'setpoint_held_steps{instance="b"}', values: 0 1x5 0x3 2x19}
    alert_rule_test:
      - {eval_time: 6m, alertname: SetpointStepsHeld}
      - {eval_time: 15m, alertname: SetpointStepsHeld}
      - eval_time: 25m
        alertname: SetpointStepsHeld
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Destructive steps are held for approval: 2."}

  - name: a vanished resource fires soon, until it is back
    interval: 1m
    input_series:
      - {series: 'setpoint_missing_resources{instance="a"}', values: 0x4 1x4 0x4}
      - {series: 'setpoint_missing_resources{instance="b"}', values: 0x4 1x4 0x4}
    alert_rule_test:
      - {eval_time: 4m, alertname: SetpointResourcesMissing}
      - eval_time: 7m
        alertname: SetpointResourcesMissing
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "External resources have vanished, and are not created again: 1."}
      - {eval_time: 12m, alertname: SetpointResourcesMissing}

  - name: one repair is the loop at work, and an hour of them a fight
    interval: 1m
    input_series:
      - {series: 'setpoint_drift_repaired_total{provider="postgres"}', values: 0+1x70}
      - {series: 'setpoint_drift_repaired_total{provider="nats"}', values: 0x60 500x9}
    alert_rule_test:
      - eval_time: 70m
        alertname: SetpointDriftRepeats
        exp_alerts:
          - exp_labels: {severity: warning, provider: postgres}
            exp_annotations: {summary: External resources of the provider postgres keep being changed from outside.}

  - name: the third lost lease fires
    interval: 1m
    input_series:
      - {series: 'setpoint_worker_leases_lost_total{instance="a"}', values: 0x20 1x10}
      - {series: 'setpoint_worker_leases_lost_total{instance="b"}', values: 0x20 1x4 2x5}
    alert_rule_test:
      - {eval_time: 24m, alertname: SetpointLeasesLost}
      - eval_time: 28m
        alertname: SetpointLeasesLost
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: Workers keep losing their leases.}

  - name: a burst of refusals is let pass
    interval: 1m
    input_series:
      - {series: 'setpoint_rpc_calls_total{job="setpoint-state", code="ResourceExhausted"}', values: 0 1000x19 1001+1x20}
      - {series: 'setpoint_rpc_calls_total{job="setpoint-state", code="OK"}', values: 0+100x40}
    alert_rule_test:
      - {eval_time: 15m, alertname: SetpointOverloaded}
      - eval_time: 35m
        alertname: SetpointOverloaded
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: The state service keeps turning callers away.}

  - name: each cause that keeps Setpoint from working has an alert of its own
    interval: 1m
    input_series:
      - {series: 'setpoint_problem{cause="store_disk_full", namespace="prod"}', values: 0 0 1x3}
      - {series: 'setpoint_problem{cause="store_disk_full", namespace="staging"}', values: 0x3 1 0}
      - {series: 'setpoint_problem{cause="store_read_only", namespace="prod"}', values: 0 0 1x3}
      - {series: 'setpoint_problem{cause="store_read_only", namespace="staging"}', values: 0x3 1 0}
      - {series: 'setpoint_problem{cause="store_exhausted", namespace="prod"}', values: 0 0 1x3}
      - {series: 'setpoint_problem{cause="store_exhausted", namespace="staging"}', values: 0x3 1 0}
      - {series: 'setpoint_problem{cause="bus_refusal", namespace="prod"}', values: 0 0 1x3}
      - {series: 'setpoint_problem{cause="bus_refusal", namespace="staging"}', values: 0x3 1 0}
      - {series: 'setpoint_problem{cause="store_clock_skew", namespace="prod"}', values: 0 0 1x3}
      - {series: 'setpoint_problem{cause="store_clock_skew", namespace="staging"}', values: 0x3 1 0}
      - {series: 'setpoint_problem{cause="store_clock_step", namespace="prod"}', values: 0 0 1x3}
      - {series: 'setpoint_problem{cause="store_clock_step", namespace="staging"}', values: 0x5}
    alert_rule_test:
      - eval_time: 4m
        alertname: SetpointStoreDiskFull
        exp_alerts:
          - exp_labels: {severity: critical, namespace: prod}
            exp_annotations: {summary: "The disk of the store's Postgres is full."}
      - eval_time: 4m
        alertname: SetpointStoreReadOnly
        exp_alerts:
          - exp_labels: {severity: critical, namespace: prod}
            exp_annotations: {summary: "The store's Postgres refuses writes, because it is read-only."}
      - eval_time: 4m
        alertname: SetpointStoreExhausted
        exp_alerts:
          - exp_labels: {severity: warning, namespace: prod}
            exp_annotations: {summary: "The store's Postgres is out of memory or connections."}
      - eval_time: 4m
        alertname: SetpointBusRefuses
        exp_alerts:
          - exp_labels: {severity: critical, namespace: prod}
            exp_annotations: {summary: "NATS refuses a stream, a consumer or a message."}
      - eval_time: 4m
        alertname: SetpointClockSkewed
        exp_alerts:
          - exp_labels: {severity: warning, namespace: prod}
            exp_annotations: {summary: "The store's clock is over 5 seconds from a replica's."}
      - eval_time: 4m
        alertname: SetpointClockStepped
        exp_alerts:
          - exp_labels: {severity: warning, namespace: prod}
            exp_annotations: {summary: "The store's clock has stepped back."}

  - name: one slow write is enough to warn of the lock
    interval: 1m
    input_series:
      - {series: 'setpoint_store_lock_held_seconds_count{namespace="prod"}', values: 0+100x10}
      - {series: 'setpoint_store_lock_held_seconds_bucket{namespace="prod", le="2.5"}', values: 0+100x4 499+100x5}
    alert_rule_test:
      - {eval_time: 4m, alertname: SetpointStoreLockHeld}
      - eval_time: 6m
        alertname: SetpointStoreLockHeld
        exp_alerts:
          - exp_labels: {severity: warning, namespace: prod}
            exp_annotations: {summary: "A write has held the store's lock for over 2.5 s, and all others have waited for it."}

  - name: a webhook may be down for a while, and one working notifier is enough
    interval: 1m
    input_series:
      - {series: 'setpoint_notifier_oldest_undelivered_seconds{namespace="prod"}', values: 0+60x20}
      - {series: 'up{job="setpoint-notifier", namespace="prod", instance="a"}', values: 0x20}
      - {series: 'up{job="setpoint-notifier", namespace="prod", instance="b"}', values: 1x20}
      - {series: 'setpoint_notifier_ready{job="setpoint-notifier", namespace="prod", instance="b"}', values: 1x9 0x10}
    alert_rule_test:
      - {eval_time: 9m, alertname: SetpointNotificationsFailing}
      - {eval_time: 9m, alertname: SetpointNotifierDown}
      - eval_time: 11m
        alertname: SetpointNotificationsFailing
        exp_alerts:
          - exp_labels: {severity: warning, namespace: prod}
            exp_annotations: {summary: "A notification has been undelivered for 11m 0s."}
      - eval_time: 16m
        alertname: SetpointNotifierDown
        exp_alerts:
          - exp_labels: {severity: warning, namespace: prod}
            exp_annotations: {summary: No replica of the notifier service is working.}
