# The settings of every node. A node is named after its pod.
peers: fanbus-peers
cluster-secret-file: /run/fanbus/cluster-secret
password-file: /run/fanbus/password
http-port: 8379
log-format: json
drain-time: 5s

queue-node: [fanbus-0, fanbus-1, fanbus-2]
data-dir: /var/lib/fanbus/queues

# These fit the volume and the memory limit in statefulset.yaml, so change them together.
max-queue-size: 768MiB
max-client-memory: 512MiB
replay-log-size: 128MiB
