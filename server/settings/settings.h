/* What the operator chose, from flags, FANBUS_* variables and a YAML file, in that order of rank.
 * To add a setting, add a field here and a row in table.c. */
#pragma once

#include "common/address.h"
#include "common/buffer.h"
#include "common/log.h"
#include "server/auth/users.h"
#include "server/net/bind_list.h"
#include "server/net/network_list.h"
#include "server/net/tls_context.h"

enum publish_ack {
    PUBLISH_ACK_CLUSTER,
    PUBLISH_ACK_LOCAL,
};

struct address_list {
    struct address *items;
    size_t count;
};

/* Text is NULL when unset. See update.h for what may change while a node runs. */
// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): there is one, ordered for the reader
struct settings {
    char *config;
    struct bind_list bind;
    uint16_t port;     /* 0 when off */
    uint16_t tls_port; /* likewise */
    struct tls_files tls;
    bool is_store_wanted; /* data-dir or queue-node was given */
    bool clustered;       /* cluster-port or peers was given */
    char *cluster_bind;   /* a numeric address, never NULL */
    uint16_t cluster_port;
    struct address cluster_advertise; /* the host is empty when unset */
    struct address_list peers;
    char *cluster_secret;
    char *cluster_spare_secret;
    struct tls_files cluster_tls;
    struct bind_list http_bind; /* never empty */
    uint16_t http_port;         /* 0 when off */
    struct network_list trusted_proxies;
    char *password;
    struct users users; /* with the default user, if there is one */
    bool allow_anonymous;
    _Atomic uint64_t auth_timeout_us;
    char *node_name; /* never NULL */
    enum publish_ack publish_ack;
    uint64_t member_timeout_us;
    unsigned threads; /* 0 for "auto" */
    _Atomic size_t max_message_size;
    _Atomic size_t max_clients;
    _Atomic size_t max_subscriptions;
    _Atomic size_t max_outbox_size;
    _Atomic size_t max_client_memory;
    size_t replay_log_size;
    uint64_t resume_window_us;
    uint64_t resume_overlap_us;
    atomic_size_t max_resume_size;
    char *data_dir;
    char *queue_node; /* see names.h; this node's name when there is no bus */
    _Atomic size_t max_queue_size;
    _Atomic uint64_t script_timeout_us;
    _Atomic size_t max_script_memory;
    _Atomic uint64_t drain_time_us;
    _Atomic uint64_t slowlog_threshold_us;
    _Atomic size_t slowlog_max_length;
    enum log_level log_level;
    enum log_format log_format;
    uint64_t given; /* a bit for each row of the table that the operator gave */
};

enum settings_action {
    SETTINGS_RUN,
    SETTINGS_HELP,
    SETTINGS_VERSION,
    SETTINGS_CHECK,
    SETTINGS_HASH_PASSWORD,
    SETTINGS_RECOVER_STORE,
};

/* `argv` and `environment` are as main() gets them: both end with NULL, and argv[0] is skipped.
 * `memory_share` is the default of max-client-memory, which some other defaults shrink to fit.
 * Returns 0, or -EINVAL with one line in `error`, without a newline or a terminator. Call
 * settings_fini() either way. Unless the action is to run or to check, `settings` stays zeroed. */
int settings_load(struct settings *settings, enum settings_action *action, char *const *argv,
                  char *const *environment, size_t memory_share, struct buffer *error);

void settings_fini(struct settings *settings);

void settings_write_help(struct buffer *out);

/* For CONFIG GET: every setting but the secret ones, with its value as text (sizes in bytes, empty
 * when unset). The value lasts until `visit` returns. */
void settings_visit(const struct settings *settings,
                    void (*visit)(void *context, const char *name, struct slice value),
                    void *context);
