#include "server/settings/redis_names.h"

#define DURABLE "every write is on disk before its reply"
#define FOREGROUND "a node runs in the foreground and logs to standard error"
#define COPIES "it names the nodes that hold copies"
#define ONE_REDIS "the nodes look like one Redis, not like Redis Cluster"
#define IN_YAML "it is a mapping in the YAML file"

/* Those that follow each other and say the same share a row in the docs. */
const struct redis_name redis_names[] = {
    {"requirepass", "password", NULL},
    {"user", "users", IN_YAML},
    {"aclfile", "users", IN_YAML},
    {"rename-command", "users", "give each only the rights that it needs"},
    {"protected-mode", "allow-anonymous", "it means the opposite"},
    {"tls-ca-cert-file", "tls-ca-file", NULL},
    {"tls-auth-clients", "tls-ca-file", NULL},
    {"tls-cluster", "cluster-tls-cert-file", NULL},
    {"tls-replication", "cluster-tls-cert-file", NULL},
    {"masterauth", "cluster-secret", NULL},
    {"replicaof", "queue-node", COPIES},
    {"slaveof", "queue-node", COPIES},
    {"cluster-enabled", "peers", ONE_REDIS},
    {"cluster-node-timeout", "member-timeout", "it needs a unit"},
    {"cluster-announce-ip", "cluster-advertise", NULL},
    {"repl-backlog-size", "replay-log-size", NULL},
    {"dir", "data-dir", NULL},
    {"appendonly", "data-dir", DURABLE},
    {"appendfsync", "data-dir", DURABLE},
    {"save", "data-dir", DURABLE},
    {"dbfilename", "data-dir", DURABLE},
    {"maxclients", "max-clients", NULL},
    {"maxmemory", "max-queue-size", "keys are on disk, and max-client-memory limits memory"},
    {"maxmemory-clients", "max-client-memory", NULL},
    {"client-output-buffer-limit", "max-outbox-size", NULL},
    {"proto-max-bulk-len", "max-message-size", NULL},
    {"client-query-buffer-limit", "max-message-size", NULL},
    {"busy-reply-threshold", "script-timeout", "it needs a unit"},
    {"lua-time-limit", "script-timeout", "it needs a unit"},
    {"slowlog-log-slower-than", "slowlog-threshold", "it needs a unit"},
    {"io-threads", "threads", NULL},
    {"shutdown-timeout", "drain-time", "it needs a unit"},
    {"loglevel", "log-level", NULL},
    {"logfile", NULL, FOREGROUND},
    {"daemonize", NULL, FOREGROUND},
    {"pidfile", NULL, FOREGROUND},
    {"supervised", NULL, FOREGROUND},
    {"maxmemory-policy", NULL, "keys are never evicted"},
    {"databases", NULL, "there are always 16"},
    {"timeout", NULL, "idle clients are never closed"},
    {"tcp-keepalive", NULL, "keepalives are always on"},
    {"tcp-backlog", NULL, "net.core.somaxconn sets it"},
    {"unixsocket", NULL, "clients connect by TCP"},
    {"notify-keyspace-events", NULL, "there are no keyspace notifications"},
};

const size_t redis_name_count = COUNT_OF(redis_names);
