# docs/reference/alerts.md says what to do about each of these.
#
# They expect the jobs setpoint-state and setpoint-worker. Where Prometheus adds the label
# `namespace`, as it does on Kubernetes, each installation has alerts of its own.
groups:
  - name: setpoint
    rules:
      - alert: SetpointStateDown
        expr: |
          max by (namespace) (up{job="setpoint-state"}) == 0
          or (max by (namespace) (up{job="setpoint-worker"}) unless max by (namespace) (up{job="setpoint-state"}))
          or (absent(up{job="setpoint-state"}) unless on () up{job="setpoint-worker"})
        for: 1m
        labels: {severity: critical}
        annotations: {summary: No replica of the state service answers.}

      - alert: SetpointStoreUnreachable
        expr: max by (namespace, instance) (setpoint_store_up) == 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "The replica {{ $labels.instance }} cannot read Postgres."}

      - alert: SetpointNoWorkers
        expr: max by (namespace) (setpoint_workers) == 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "No worker is running, so nothing is reconciled."}

      - alert: SetpointBusDisconnected
        expr: max by (namespace, instance) (setpoint_bus_connected) == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} cannot reach NATS."}

      - alert: SetpointStoreDiskFull
        expr: max by (namespace) (setpoint_problem{cause="store_disk_full"}) == 1
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "The disk of the store's Postgres is full."}

      - alert: SetpointStoreReadOnly
        expr: max by (namespace) (setpoint_problem{cause="store_read_only"}) == 1
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "The store's Postgres refuses writes, because it is read-only."}

      - alert: SetpointStoreExhausted
        expr: max by (namespace) (setpoint_problem{cause="store_exhausted"}) == 1
        for: 1m
        labels: {severity: warning}
        annotations: {summary: "The store's Postgres is out of memory or connections."}

      - alert: SetpointStoreLockHeld
        expr: >-
          sum by (namespace) (increase(setpoint_store_lock_held_seconds_count[10m]))
          > sum by (namespace) (increase(setpoint_store_lock_held_seconds_bucket{le="2.5"}[10m])) + 0.5
        labels: {severity: warning}
        annotations: {summary: "A write has held the store's lock for over 2.5 s, and all others have waited for it."}

      - alert: SetpointBusRefuses
        expr: max by (namespace) (setpoint_problem{cause="bus_refusal"}) == 1
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "NATS refuses a stream, a consumer or a message."}

      - alert: SetpointClockSkewed
        expr: max by (namespace) (setpoint_problem{cause="store_clock_skew"}) == 1
        for: 1m
        labels: {severity: warning}
        annotations: {summary: "The store's clock is over 5 seconds from a replica's."}

      - alert: SetpointClockStepped
        expr: max by (namespace) (setpoint_problem{cause="store_clock_step"}) == 1
        labels: {severity: warning}
        annotations: {summary: "The store's clock has stepped back."}

      - alert: SetpointBacklogOld
        # People are waiting for work in the edit lane. A large apply may keep the others busy for longer.
        expr: |
          max by (namespace, lane) (setpoint_queue_oldest_seconds{lane="edit"}) > 60
          or max by (namespace, lane) (setpoint_queue_oldest_seconds{lane=~"bulk|retry"}) > 600
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Work in the {{ $labels.lane }} lane has waited for {{ $value | humanizeDuration }}."}

      - alert: SetpointWorkHeldBack
        # Such work is scheduled for later, and so has no age. It comes back within about a minute.
        expr: sum by (namespace, provider) (rate(setpoint_passes_total{outcome="deferred"}[3m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "A rate limit or a slow target keeps holding back work for the provider {{ $labels.provider }}."}

      - alert: SetpointRelayLagging
        expr: max by (namespace) (setpoint_relay_lag_seconds) > 60
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Changes have not been published for {{ $value | humanizeDuration }}."}

      - alert: SetpointSweepsLate
        expr: max by (namespace) (setpoint_sweep_lag_seconds or setpoint_oldest_check_seconds) > 300
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "A check for drift is {{ $value | humanizeDuration }} overdue."}

      - alert: SetpointProviderDown
        expr: sum by (namespace, provider) (rate(setpoint_provider_errors_total{verb="describe"}[2m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "Workers cannot reach the provider {{ $labels.provider }}."}

      - alert: SetpointChecksFailing
        # The window is longer than a cloud kind's poll.
        expr: |
          sum by (namespace, provider) (rate(setpoint_provider_errors_total{verb="check"}[15m]))
          / sum by (namespace, provider) (rate(setpoint_drift_checks_total[15m])) > 0.25
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "{{ $value | humanizePercentage }} of the drift checks of the provider {{ $labels.provider }} fail."}

      - alert: SetpointResourcesFailing
        expr: max by (namespace) (setpoint_resources{health="failing"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "Resources are failing: {{ $value }}."}

      - alert: SetpointStepsHeld
        # Whoever made the edit has been told, and gets some time to approve it or to undo it.
        expr: max by (namespace) (setpoint_held_steps) > 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "Destructive steps are held for approval: {{ $value }}."}

      - alert: SetpointResourcesMissing
        expr: max by (namespace) (setpoint_missing_resources) > 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "External resources have vanished, and are not created again: {{ $value }}."}

      - alert: SetpointDriftRepeats
        expr: sum by (namespace, provider) (rate(setpoint_drift_repaired_total[15m])) > 0
        for: 1h
        labels: {severity: warning}
        annotations: {summary: "External resources of the provider {{ $labels.provider }} keep being changed from outside."}

      - alert: SetpointNotificationsFailing
        expr: max by (namespace) (setpoint_notifier_oldest_undelivered_seconds) > 600
        labels: {severity: warning}
        annotations: {summary: "A notification has been undelivered for {{ $value | humanizeDuration }}."}

      - alert: SetpointNotifierDown
        expr: max by (namespace) (setpoint_notifier_ready or up{job="setpoint-notifier"} == 0) == 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: No replica of the notifier service is working.}

      - alert: SetpointLeasesLost
        expr: sum by (namespace) (increase(setpoint_worker_leases_lost_total[15m])) > 2.5
        labels: {severity: warning}
        annotations: {summary: Workers keep losing their leases.}

      - alert: SetpointOverloaded
        expr: sum by (namespace) (rate(setpoint_rpc_calls_total{job="setpoint-state", code="ResourceExhausted"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: The state service keeps turning callers away.}
