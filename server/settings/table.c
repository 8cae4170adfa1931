#include "server/settings/table.h"

#include "server/settings/settings.h"
#include "server/settings/value.h"

#define FIELD(field) SETTING_FIELD(struct settings, field)
#define RELOADED(field) FIELD(field), .reloads = true
#define RANGE(from, to) .least = (from), .most = (to)
#define WORDS(...) .words = ((const char *const[]){__VA_ARGS__, NULL})

#define MAX_MEMORY (1024 * (uint64_t)GIB)

static const struct setting rows[] = {
    {"config", &value_path, FIELD(config), .help = "YAML file to read settings from."},
    {"bind", &value_bind_list, FIELD(bind), .preset = "localhost", RANGE(1, BIND_MAX_ADDRESSES),
     .help = "Addresses that clients connect to."},
    {"port", &value_port_or_off, FIELD(port), .preset = "6379", RANGE(1, UINT16_MAX),
     .help = "Port that clients connect to without TLS; off closes it."},
    {"cluster-bind", &value_ip, FIELD(cluster_bind),
     .help = "Address that the bus listens on. Unless given, the one of bind that is beyond "
             "loopback, or else its first."},
    {"cluster-port", &value_port, FIELD(cluster_port), .preset = "7379", RANGE(1, UINT16_MAX),
     .help = "Port of the bus. Giving it turns the bus on."},
    {"cluster-advertise", &value_address, FIELD(cluster_advertise),
     .help = "Address that peers dial to reach this node; on cluster-port unless it has a port."},
    {"peers", &value_address_list, FIELD(peers), RANGE(1, 64),
     .help = "Nodes to join, on port 7379 unless they have one. Giving them turns the bus on."},
    {"cluster-secret", &value_secret, FIELD(cluster_secret), RANGE(1, 1024), .secret = true,
     .help = "Shared by all nodes. A bus needs one if clients need a password. Beyond loopback it "
             "always does, of 16 characters or more."},
    {"http-bind", &value_bind_list, FIELD(http_bind), RANGE(1, BIND_MAX_ADDRESSES),
     .help = "Addresses that http-port listens on; those of bind unless given."},
    {"http-port", &value_port, FIELD(http_port), RANGE(1, UINT16_MAX),
     .help = "Port for health checks, metrics and the status page; off unless given."},
    {"cluster-spare-secret", &value_secret, FIELD(cluster_spare_secret), RANGE(1, 1024),
     .secret = true,
     .help = "Accepted from other nodes too, while cluster-secret is being replaced."},
    {"cluster-tls-cert-file", &value_path, RELOADED(cluster_tls.certificate),
     .help = "This node's certificate, for the DNS name fanbus. Giving it turns the bus to TLS."},
    {"cluster-tls-key-file", &value_path, RELOADED(cluster_tls.key),
     .help = "Key of cluster-tls-cert-file."},
    {"cluster-tls-ca-file", &value_path, RELOADED(cluster_tls.authorities),
     .help = "Authorities that sign the nodes' certificates."},
    {"tls-port", &value_port_or_off, FIELD(tls_port), RANGE(1, UINT16_MAX),
     .help = "Port that clients connect to with TLS; off unless given."},
    {"tls-cert-file", &value_path, RELOADED(tls.certificate),
     .help = "Certificate for tls-port, followed by its chain, as PEM."},
    {"tls-key-file", &value_path, RELOADED(tls.key), .help = "Key of tls-cert-file."},
    {"tls-ca-file", &value_path, RELOADED(tls.authorities),
     .help = "If given, clients must show a certificate that one of these authorities signed."},
    {"trusted-proxies", &value_network_list, RELOADED(trusted_proxies),
     RANGE(1, NETWORK_LIST_MAX_COUNT),
     .help = "Load balancers that must name each client in a PROXY header. No other peer may."},
    {"password", &value_secret, RELOADED(password), RANGE(1, PASSWORD_MAX_SIZE), .secret = true,
     .help = "Password of the user default, an admin with every right."},
    {"users", &value_users, RELOADED(users), .help = "Users, each with a password and its rights."},
    {"allow-anonymous", &value_boolean, RELOADED(allow_anonymous), .preset = "no",
     .help = "Serve an address beyond loopback without a password."},
    {"auth-timeout", &value_duration, RELOADED(auth_timeout_us), .preset = "10s",
     RANGE(100 * MILLISECOND_US, 3600 * SECOND_US),
     .help = "How long a client has to sign in, and to finish a PROXY header or a TLS handshake."},
    {"node-name", &value_name, FIELD(node_name), RANGE(1, 128),
     .help = "What this node is called; the host name unless given."},
    {"publish-ack", &value_word, FIELD(publish_ack), .preset = "cluster", WORDS("cluster", "local"),
     .help = "Whether the reply to PUBLISH waits for every member or only for this node."},
    {"member-timeout", &value_duration, FIELD(member_timeout_us), .preset = "1s",
     RANGE(100 * MILLISECOND_US, 20 * SECOND_US),
     .help = "How long replies wait for a member that does not answer."},
    {"threads", &value_count_or_auto, FIELD(threads), .preset = "auto", RANGE(1, 64),
     .help = "Worker threads; auto follows the CPUs that the node may use."},
    {"max-message-size", &value_size, RELOADED(max_message_size), .preset = "32MiB",
     RANGE(KIB, 512 * MIB), .help = "Largest message."},
    {"max-clients", &value_count, RELOADED(max_clients), .preset = "100000", RANGE(1, 10000000),
     .help = "Most clients on this node."},
    {"max-subscriptions", &value_count, RELOADED(max_subscriptions), .preset = "10000000",
     RANGE(1, 1000000000), .help = "Most subscriptions on this node."},
    {"max-outbox-size", &value_size, RELOADED(max_outbox_size), .preset = "64MiB",
     RANGE(KIB, MAX_MEMORY), .help = "Most unsent bytes for one client."},
    {"max-client-memory", &value_size, RELOADED(max_client_memory), RANGE(MIB, MAX_MEMORY),
     .help =
         "Most bytes that clients can make the node hold; at least twice max-message-size. Unless "
         "given, half of the cgroup's limit, or else a quarter of the machine's memory."},
    {"replay-log-size", &value_size, FIELD(replay_log_size), .preset = "256MiB",
     RANGE(MIB, MAX_MEMORY), .help = "Most bytes kept for members that have fallen behind."},
    {"resume-window", &value_duration, FIELD(resume_window_us), .preset = "30s",
     RANGE(0, 3600 * SECOND_US),
     .help = "How long messages are kept for a resumable subscriber that is away; 0 turns resuming "
             "off."},
    {"resume-overlap", &value_duration, FIELD(resume_overlap_us), .preset = "1s",
     RANGE(0, 60 * SECOND_US),
     .help = "After a broken connection, how far before its last acknowledged message a subscriber "
             "resumes."},
    {"max-resume-size", &value_size, RELOADED(max_resume_size), RANGE(KIB, MAX_MEMORY),
     .help = "Most bytes of messages kept for resumable subscribers; at most half of "
             "max-client-memory, and a quarter unless given."},
    {"data-dir", &value_path, FIELD(data_dir), .preset = "fanbus-data",
     .help = "Folder in which a queue node keeps its copy of the store; made if it is missing."},
    {"queue-node", &value_names, FIELD(queue_node), RANGE(1, 128),
     .help =
         "The node-name of each node that holds a copy of the store; this node if it has no bus."},
    {"max-queue-size", &value_size, RELOADED(max_queue_size), .preset = "16GiB",
     RANGE(MIB, MAX_MEMORY), .help = "Most bytes that the store may take on disk."},
    {"script-timeout", &value_duration, RELOADED(script_timeout_us), .preset = "2s",
     RANGE(10 * MILLISECOND_US, 60 * SECOND_US),
     .help = "A script that runs for longer is stopped, and its writes are undone."},
    {"max-script-memory", &value_size, RELOADED(max_script_memory), .preset = "256MiB",
     RANGE(MIB, GIB),
     .help = "Likewise for a script that takes more memory, with its writes; at most half of "
             "max-client-memory."},
    {"drain-time", &value_duration, RELOADED(drain_time_us), .preset = "1s",
     RANGE(0, 300 * SECOND_US), .help = "At shutdown, clients are closed spread over this time."},
    {"slowlog-threshold", &value_duration, RELOADED(slowlog_threshold_us), .preset = "10ms",
     RANGE(0, 3600 * SECOND_US), .help = "A command whose reply takes this long goes in SLOWLOG."},
    {"slowlog-max-len", &value_count, RELOADED(slowlog_max_length), .preset = "128", RANGE(0, 1024),
     .help = "Most entries that this node keeps for SLOWLOG."},
    {"log-level", &value_word, RELOADED(log_level), .preset = "info",
     WORDS("info", "warning", "error"), .help = "Least level that is logged."},
    {"log-format", &value_word, RELOADED(log_format), .preset = "text", WORDS("text", "json"),
     .help = "Whether each log line is plain text or a JSON object."},
};

_Static_assert(COUNT_OF(rows) <= 64, "each has a bit in `given`");

const struct setting_table settings_table = {rows, COUNT_OF(rows)};
