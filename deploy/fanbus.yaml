# Settings for `fanbus --config FILE`. `man fanbus` lists them all.
# As it stands, this is a single node for clients on this machine.

bind: localhost
port: 6379

# To serve other machines, add this machine's address to `bind` and give a password.
# password-file: /etc/fanbus/password

# To form a cluster, give every node the same peers and the same secret.
# peers: [10.0.0.1, 10.0.0.2, 10.0.0.3]
# cluster-secret-file: /etc/fanbus/cluster-secret

# In a cluster, the nodes that each hold a copy of the work queues. A node is named after its host.
# queue-node: [host-1, host-2, host-3]

# Health checks, metrics and the status page.
# http-port: 8379
