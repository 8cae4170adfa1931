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

      # A node that is cut off misses all the others, so only those with most members are asked.
      - alert: FanbusNodeMissing
        expr: >-
          max by (job, member, address) (fanbus_member_missing_seconds and on (job, instance)
          fanbus_members == on (job) group_left max by (job) (fanbus_members))
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }} is missing a node: {{ $labels.member }} {{ $labels.address }}"
          description: >-
            It is silent or has vanished, or peers or queue-node expects it. The alert ends when it
            returns, or after an hour.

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

      # Only the leader reports the size. This goes on counting through an election.
      - alert: FanbusQueueStoreFilling
        expr: >-
          max by (job) (last_over_time(fanbus_queue_store_bytes[2m])
          / last_over_time(fanbus_max_queue_store_bytes[2m])) > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The queue store of {{ $labels.job }} is nearly full."
          description: A full store refuses pushes.

      - alert: FanbusStoreDiskFilling
        expr: >-
          fanbus_store_disk_free_bytes < on (job) group_left ()
          (max by (job) (last_over_time(fanbus_queue_store_bytes[2m])) + 256 * 2^20)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The disk of {{ $labels.instance }} has too little room for a refill."
          description: If it fills up further, every node refuses pushes.

      - alert: FanbusStoreUnavailable
        expr: fanbus_store_available == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} refuses commands of the store."
          description: >-
            Most often it cannot reach a majority of the store's copies. The reply to such a command
            names the cause.

      # A node that is cut off takes all others for away, so only those with a leader are asked.
      - alert: FanbusStoreCopyAway
        expr: >-
          max by (job, copy) (fanbus_store_copy_state{state="away"}
          and on (job, instance) fanbus_store_available == 1) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The store's copy on {{ $labels.copy }} is out of reach."
          description: Queues stop unless a majority of the copies is left.

      - alert: FanbusStoreCopyFailed
        expr: max by (job, copy) (max_over_time(fanbus_store_copy_state{state="failed"}[2m])) == 1
        labels: {severity: critical}
        annotations:
          summary: "The store's copy on {{ $labels.copy }} cannot write to its disk."
          description: The disk is full, or has failed. The node's log says which.

      - alert: FanbusStoreCopyUnsound
        expr: >-
          min by (job, copy) (fanbus_store_copy_sound
          and on (job, instance) fanbus_store_available == 1) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The store's copy on {{ $labels.copy }} does not count towards a majority."
          description: It may be stuck in a refill, or hold another store. See the node's log.

      # With no leader every lag reads as zero, which must not start the count again.
      - alert: FanbusStoreCopyLagging
        expr: >-
          max by (job, copy) (max_over_time(fanbus_store_copy_lag_entries[1m])
          and on (job, instance, copy) fanbus_store_copy_sound == 1) > 1000
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The store's copy on {{ $labels.copy }} is far behind the leader."
          description: Its disk or its network is too slow for the traffic.
