# Prometheus alert rules. They expect each cluster to be one job, with "fanbus" in its name.
groups:
  - name: fanbus
    rules:
      - alert: FanbusNodeDown
        expr: up{job=~".*fanbus.*"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped."

      - alert: FanbusClusterSplit
        expr: fanbus_members < on (job) group_left count by (job) (fanbus_ready == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is not in step with every node that serves clients."
          description: Check the bus port, peers and cluster-secret. The node's log names the cause.

      - alert: FanbusMemberFlapping
        expr: increase(fanbus_member_lags_total[15m]) > 10
        labels: {severity: warning}
        annotations:
          summary: "Members keep falling out of step with {{ $labels.instance }}."
          description: Each time, replies to PUBLISH may wait for member-timeout.

      - alert: FanbusReplayLogFilling
        expr: >-
          fanbus_member_backlog_bytes / on (job, instance) group_left fanbus_max_replay_log_bytes
          > 0.5
        for: 30s
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.member }} is far behind {{ $labels.instance }}."
          description: Its subscribers are disconnected if the backlog passes replay-log-size.

      - alert: FanbusMessagesLost
        expr: increase(fanbus_disconnects_total{reason="loss"}[10m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} missed messages, and disconnected its subscribers."

      - alert: FanbusResumesFailing
        expr: increase(fanbus_resume_failures_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "Subscribers that came back to {{ $labels.instance }} missed messages."
          description: The reason is {{ $labels.reason }}. The node's log names them.

      - alert: FanbusSlowClientsCut
        expr: increase(fanbus_disconnects_total{reason=~"outbox|memory"}[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} disconnected clients that held too much memory."
          description: The node's log names them.

      - alert: FanbusPublishSlow
        expr: histogram_quantile(0.99, rate(fanbus_publish_latency_seconds_bucket[5m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "One publish in a hundred takes over 100 ms on {{ $labels.instance }}."

      - alert: FanbusClientLimitNear
        expr: fanbus_clients / fanbus_max_clients > 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is near max-clients or its limit on open files."

      - alert: FanbusClientMemoryNear
        expr: fanbus_used_client_memory_bytes / fanbus_max_client_memory_bytes > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is near max-client-memory."

      - alert: FanbusPasswordsRefused
        expr: rate(fanbus_refusals_total{reason="auth"}[5m]) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps being given wrong passwords."

      - alert: FanbusQueueStoreFilling
        expr: fanbus_queue_store_bytes / fanbus_max_queue_store_bytes > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The queue store on {{ $labels.instance }} is nearly full."
          description: A full store refuses pushes.
