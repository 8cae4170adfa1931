# Three nodes behind HAProxy, for this machine only. See docs/compose.md.
#
#   docker compose up
#   redis-cli subscribe news
#   docker compose up -d --no-recreate --scale node=2    # five nodes, counting the queue nodes

name: fanbus

x-confined: &confined
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-image: &image
  context: .
  dockerfile: deploy/Dockerfile

x-settings: &settings
  FANBUS_PEERS: nodes
  FANBUS_CLUSTER_SECRET_FILE: /run/fanbus/cluster-secret
  FANBUS_QUEUE_NODE: queue-node,queue-node-2,queue-node-3
  FANBUS_HTTP_PORT: 8379
  # Only the balancer may say who a client is. This machine has an address on that network too.
  FANBUS_TRUSTED_PROXIES: &balancer-address ${FANBUS_NETWORK:-10.213.79}.254
  FANBUS_PASSWORD: ${FANBUS_PASSWORD:-}

x-node: &node
  <<: *confined
  build: *image
  environment: *settings
  # Anonymous clients are let in only if no password has ever been set.
  entrypoint:
    - sh
    - -ec
    - |
      if [ -z "$$FANBUS_PASSWORD" ]; then
        unset FANBUS_PASSWORD
        if [ -e /run/fanbus/password ]; then
          export FANBUS_PASSWORD_FILE=/run/fanbus/password
        else
          export FANBUS_ALLOW_ANONYMOUS=yes
        fi
      fi
      exec fanbus "$$@"
    - fanbus
  networks:
    cluster:
      aliases: [nodes]
  depends_on:
    secret:
      condition: service_completed_successfully
  healthcheck: &healthcheck
    test: [CMD, busybox, wget, -Y, "off", -qO-, "http://127.0.0.1:8379/readyz"]
    interval: 2s
    timeout: 2s
    start_period: 10s
  restart: unless-stopped
  # A shutdown takes at most drain-time + member-timeout + 8s.
  stop_grace_period: 15s

services:
  balancer:
    <<: *confined
    build:
      <<: *image
      target: balancer
    ports:
      - 127.0.0.1:6379:6379
      - 127.0.0.1:8379:8379
    networks:
      default: {}
      cluster:
        ipv4_address: *balancer-address
    depends_on: [queue-node, queue-node-2, queue-node-3]
    healthcheck:
      <<: *healthcheck
      test: [CMD, busybox, wget, -Y, "off", -qO-, "http://127.0.0.1:8380/readyz"]
    restart: unless-stopped

  # Each of these three holds a copy of the queues. A volume belongs to its node's name.
  queue-node:
    <<: *node
    environment:
      <<: *settings
      FANBUS_NODE_NAME: queue-node
    volumes:
      - secret:/run/fanbus:ro
      - queues:/var/lib/fanbus

  queue-node-2:
    <<: *node
    environment:
      <<: *settings
      FANBUS_NODE_NAME: queue-node-2
    volumes:
      - secret:/run/fanbus:ro
      - queues-2:/var/lib/fanbus

  queue-node-3:
    <<: *node
    environment:
      <<: *settings
      FANBUS_NODE_NAME: queue-node-3
    volumes:
      - secret:/run/fanbus:ro
      - queues-3:/var/lib/fanbus

  # Further nodes, which store nothing.
  node:
    <<: *node
    deploy:
      replicas: 0
    volumes:
      - secret:/run/fanbus:ro

  # Makes the cluster secret at the first start, and stores the password so that it outlasts .env.
  secret:
    <<: *confined
    build: *image
    network_mode: none
    working_dir: /run/fanbus
    environment:
      FANBUS_PASSWORD: ${FANBUS_PASSWORD:-}
    entrypoint:
      - sh
      - -ec
      - |
        umask 077
        [ -s cluster-secret ] || head -c 32 /dev/urandom | base64 >cluster-secret
        if [ -n "$$FANBUS_PASSWORD" ]; then
          printf %s "$$FANBUS_PASSWORD" >password.new
          mv password.new password
        fi
    volumes:
      - secret:/run/fanbus

networks:
  # No route leads in or out: clients come through the balancer.
  cluster:
    internal: true
    ipam:
      config:
        - subnet: ${FANBUS_NETWORK:-10.213.79}.0/24
          # No other container is given the balancer's address.
          ip_range: ${FANBUS_NETWORK:-10.213.79}.0/25
          gateway: ${FANBUS_NETWORK:-10.213.79}.1

volumes:
  queues:
  queues-2:
  queues-3:
  secret:
