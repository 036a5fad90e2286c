# Prometheus alert rules for `tokenyard serve`. docs/runbook.md says what to do about each.
groups:
  - name: tokenyard
    rules:
      - alert: TokenyardNoBackend
        expr: |
          (tokenyard_usable_backends == 0 or max without (backend) (tokenyard_backend_up) == 0
            or tokenyard_scale_ready_replicas == 0)
          unless on (job, instance) tokenyard_scale_min_replicas == 0
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.instance }} has no usable back end for a model"

      - alert: TokenyardRequestsFailing
        expr: |
          sum without (class, seat, outcome) (
            rate(tokenyard_requests_total{outcome=~"backend_error|backend_lost|timed_out|no_backend"}[5m])
          ) / sum without (class, seat, outcome) (rate(tokenyard_requests_total[5m])) > 0.02
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "{{ $value | humanizePercentage }} of requests fail at {{ $labels.instance }}"

      - alert: TokenyardOverloaded
        expr: |
          sum without (seat, outcome) (
            rate(tokenyard_requests_total{outcome=~"queue_full|held_too_long|backend_busy"}[5m])
          ) / sum without (seat, outcome) (rate(tokenyard_requests_total[5m])) > 0.02
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of class {{ $labels.class }} is turned away"

      # Clients may give up before they are turned away.
      - alert: TokenyardQueueLasts
        expr: min_over_time(tokenyard_held_requests[10m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The queue at {{ $labels.instance }} does not empty"

      - alert: TokenyardBuffersFull
        expr: rate(tokenyard_refusals_total{status="429"}[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has no room for large requests"

      - alert: TokenyardObjectivesMissed
        expr: |
          sum without (seat) (rate(tokenyard_objective_misses_total[10m]))
          / sum without (seat) (rate(tokenyard_ttft_seconds_count[10m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of class {{ $labels.class }} is too slow"

      - alert: TokenyardBackendOut
        expr: |
          tokenyard_backend_up == 0
          unless ignoring (state) tokenyard_backend_state{state=~"draining|drained"}
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.backend }} is given no requests"

      - alert: TokenyardPolicyFault
        expr: increase(tokenyard_policy_faults_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "A policy was taken out at {{ $labels.instance }}: {{ $labels.kind }}"

      - alert: TokenyardReloadFailed
        expr: tokenyard_config_current == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} runs an older configuration than its files hold"

      - alert: TokenyardLogLinesLost
        expr: increase(tokenyard_lost_lines_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot write its access log or trace"

      - alert: TokenyardScalerBlind
        expr: tokenyard_scale_demand_known == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot read all of the load, so the fleet does not shrink"

      - alert: TokenyardScalerAtMaximum
        expr: tokenyard_scale_needed_replicas > tokenyard_scale_max_replicas
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The load needs {{ $value | humanize }} replicas, which is above --max-replicas"

      - alert: TokenyardReplicasNotReady
        expr: tokenyard_scale_ready_replicas < tokenyard_scale_replicas
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Replicas that were asked for are not serving {{ $labels.instance }}"

      - alert: TokenyardNobodyScales
        expr: |
          sum by (job, namespace) (tokenyard_scale_role{role="standing_by"}) > 0
          unless sum by (job, namespace) (tokenyard_scale_role{role="acting"}) > 0
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "No gateway of {{ $labels.job }} can act on its decisions"

      - alert: TokenyardScalerFrozen
        expr: tokenyard_scale_role{role="frozen"} == 1
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: "Scaling at {{ $labels.instance }} is still frozen"

      - alert: TokenyardDriverFailing
        expr: tokenyard_driver_current == 0 or increase(tokenyard_driver_failures_total[10m]) > 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} fails to call Kubernetes, or its replicas crash"
