#include "server/settings/rules.h"

#include <errno.h>

#define MIN_SECRET_SIZE 16
#define SECRET_ADVICE "the same on every node; make one with: openssl rand -hex 32"

static void derive(struct settings *settings, const struct choices *choices)
{
    for (size_t i = 0; i < choices->table->count; i++)
        settings->given |= (uint64_t)choices_has(choices, choices->table->rows[i].name) << i;
    settings->clustered = choices_has(choices, "cluster-port") || choices_has(choices, "peers");
    settings->is_store_wanted =
        choices_has(choices, "data-dir") || choices_has(choices, "queue-node");
    if (!settings->cluster_bind)
        settings->cluster_bind = slice_to_string(slice_of(bind_list_main(&settings->bind)));
    if (settings->http_bind.count == 0)
        settings->http_bind = settings->bind;
    if (!settings->queue_node && !settings->clustered)
        settings->queue_node = slice_to_string(slice_of(settings->node_name));
    if (settings->cluster_advertise.port == 0)
        settings->cluster_advertise.port = settings->cluster_port;
}

/* Of two settings that may be at fault, blames one that the user wrote. */
static struct buffer *blame_either(struct choices *choices, const char *first, const char *second)
{
    return choices_blame(choices, choices_has(choices, first) ? first : second);
}

static int check_ports(const struct settings *settings, struct choices *choices)
{
    const struct {
        const char *name;
        uint16_t number;
    } ports[] = {{"port", settings->port},
                 {"tls-port", settings->tls_port},
                 {"http-port", settings->http_port},
                 {"cluster-port", settings->clustered ? settings->cluster_port : 0}};
    for (size_t i = 0; i < COUNT_OF(ports); i++) {
        for (size_t j = 0; j < i; j++) {
            if (ports[i].number == 0 || ports[i].number != ports[j].number)
                continue;
            buffer_printf(blame_either(choices, ports[i].name, ports[j].name),
                          "%s and %s must differ, but both are %u", ports[j].name, ports[i].name,
                          ports[i].number);
            return -EINVAL;
        }
    }
    if (settings->port || settings->tls_port)
        return 0;
    buffer_printf(choices_blame(choices, "port"), "it can be off only with a tls-port");
    return -EINVAL;
}

/* Half of what TLS needs must not pass for TLS. */
static int check_tls(const struct settings *settings, struct choices *choices)
{
    static const char *const needs[][2] = {
        {"tls-cert-file", "tls-key-file"},
        {"tls-key-file", "tls-cert-file"},
        {"tls-cert-file", "tls-port"},
        {"tls-ca-file", "tls-cert-file"},
        {"cluster-tls-cert-file", "cluster-tls-key-file"},
        {"cluster-tls-key-file", "cluster-tls-ca-file"},
        {"cluster-tls-ca-file", "cluster-tls-cert-file"},
    };
    for (size_t i = 0; i < COUNT_OF(needs); i++) {
        if (choices_has(choices, needs[i][0]) && !choices_has(choices, needs[i][1])) {
            buffer_printf(choices_blame(choices, needs[i][0]), "it needs %s too", needs[i][1]);
            return -EINVAL;
        }
    }
    if (!settings->tls_port || settings->tls.certificate)
        return 0;
    buffer_printf(choices_blame(choices, "tls-port"), "it needs tls-cert-file and tls-key-file");
    return -EINVAL;
}

/* A guess could put the bus on a public address, or on one that the peers do not dial. */
static int check_bus_address(const struct settings *settings, struct choices *choices)
{
    if (!settings->clustered || choices_has(choices, "cluster-bind") ||
        !bind_list_beyond_loopback(&settings->bind, 1))
        return 0;
    buffer_printf(choices_blame(choices, "bind"),
                  "it has several addresses beyond loopback, and the bus listens on one; choose "
                  "it with cluster-bind");
    return -EINVAL;
}

static bool is_loopback(const char *host)
{
    struct address address;
    return address_parse(&address, slice_of(host), 1) == 0 && address_is_loopback(&address);
}

static int check_bus_secret(const struct settings *settings, struct choices *choices,
                            const char *name, const char *secret)
{
    if (!settings->clustered || is_loopback(settings->cluster_bind) ||
        (secret && strlen(secret) >= MIN_SECRET_SIZE))
        return 0;
    buffer_printf(secret ? choices_blame(choices, name)
                         : blame_either(choices, "cluster-bind", "bind"),
                  "a bus on %s needs a %s of at least %d characters, " SECRET_ADVICE,
                  settings->cluster_bind, name, MIN_SECRET_SIZE);
    return -EINVAL;
}

static int check_cluster_secret(const struct settings *settings, struct choices *choices)
{
    const char *spare = settings->cluster_spare_secret;
    if (spare && check_bus_secret(settings, choices, "cluster-spare-secret", spare) < 0)
        return -EINVAL;
    return check_bus_secret(settings, choices, "cluster-secret", settings->cluster_secret);
}

static int add_default_user(struct settings *settings, struct choices *choices)
{
    if (!settings->password && settings->users.count > 0)
        return 0;
    if (users_find(&settings->users, SLICE(USER_DEFAULT_NAME))) {
        buffer_printf(choices_blame(choices, "password"),
                      "it is for the user " USER_DEFAULT_NAME ", which users has too; give one");
        return -EINVAL;
    }
    struct user *user = user_new(SLICE(USER_DEFAULT_NAME));
    for (enum right right = 0; right < RIGHT_COUNT; right++)
        user_grant(user, right, SLICE("*"));
    if (settings->password)
        password_init_plain(&user->password, slice_of(settings->password));
    users_add(&settings->users, user);
    return 0;
}

bool rules_has_every_right(const struct user *user)
{
    for (enum right right = 0; right < RIGHT_COUNT; right++)
        if (right != RIGHT_SCRIPT && !user->has_whole[right])
            return false;
    return true;
}

bool rules_need_cluster_secret(const struct settings *settings)
{
    const struct user *anonymous = users_anonymous(&settings->users);
    bool needs_certificate = settings->tls.authorities && !settings->port;
    return !anonymous || !rules_has_every_right(anonymous) || needs_certificate;
}

static int check_bus_is_closed(const struct settings *settings, struct choices *choices)
{
    if (!settings->clustered || settings->cluster_secret || !rules_need_cluster_secret(settings))
        return 0;
    buffer_printf(blame_either(choices, "peers", "cluster-port"),
                  "clients need credentials, but any local process could join the bus without "
                  "them; set a cluster-secret, " SECRET_ADVICE);
    return -EINVAL;
}

static int check_anonymous(const struct settings *settings, struct choices *choices,
                           const char *name, const struct bind_list *hosts)
{
    const char *host = bind_list_beyond_loopback(hosts, 0);
    if (!host || settings->allow_anonymous || !users_anonymous(&settings->users))
        return 0;
    buffer_printf(choices_blame(choices, name),
                  "anyone who can reach %s could use this node without a password; set password, "
                  "password-file or users with passwords, or else allow-anonymous",
                  host);
    return -EINVAL;
}

static int check_exposure(const struct settings *settings, struct choices *choices)
{
    if (check_anonymous(settings, choices, "bind", &settings->bind) < 0)
        return -EINVAL;
    return settings->http_port
               ? check_anonymous(settings, choices, "http-bind", &settings->http_bind)
               : 0;
}

static int check_queue_node(const struct settings *settings, struct choices *choices)
{
    if (settings->clustered || strcmp(settings->queue_node, settings->node_name) == 0)
        return 0;
    buffer_printf(choices_blame(choices, "queue-node"),
                  "without cluster-port or peers it can only be this node, whose node-name is %s",
                  settings->node_name);
    return -EINVAL;
}

static int check_client_memory(const struct settings *settings, struct choices *choices)
{
    if (settings->max_client_memory >= 2 * settings->max_message_size)
        return 0;
    buffer_printf(choices_blame(choices, "max-client-memory"),
                  "expected at least twice max-message-size, which makes %zu bytes, got %zu",
                  2 * settings->max_message_size, settings->max_client_memory);
    return -EINVAL;
}

static int check_resume_size(const struct settings *settings, struct choices *choices)
{
    if (settings->max_resume_size <= settings->max_client_memory / 2)
        return 0;
    buffer_printf(choices_blame(choices, "max-resume-size"),
                  "expected at most half of max-client-memory, which makes %zu bytes, got %zu",
                  settings->max_client_memory / 2, settings->max_resume_size);
    return -EINVAL;
}

static void fit_memory(struct settings *settings, const struct choices *choices, size_t share)
{
    if (!choices_has(choices, "max-message-size"))
        settings->max_message_size = MIN(settings->max_message_size, share / 8);
    if (!choices_has(choices, "max-outbox-size"))
        settings->max_outbox_size = MIN(settings->max_outbox_size, share / 4);
    if (!choices_has(choices, "replay-log-size"))
        settings->replay_log_size = MIN(settings->replay_log_size, share / 4);
    if (!choices_has(choices, "max-client-memory"))
        settings->max_client_memory =
            MAX(share, 2 * MAX(settings->max_message_size, settings->max_resume_size));
    if (!choices_has(choices, "max-resume-size"))
        settings->max_resume_size = settings->max_client_memory / 4;
}

int rules_apply(struct settings *settings, struct choices *choices, size_t memory_share)
{
    derive(settings, choices);
    fit_memory(settings, choices, memory_share);
    if (check_ports(settings, choices) < 0 || check_tls(settings, choices) < 0 ||
        check_bus_address(settings, choices) < 0 || check_cluster_secret(settings, choices) < 0 ||
        add_default_user(settings, choices) < 0 || check_bus_is_closed(settings, choices) < 0 ||
        check_exposure(settings, choices) < 0)
        return -EINVAL;
    if (check_queue_node(settings, choices) < 0)
        return -EINVAL;
    if (check_client_memory(settings, choices) < 0)
        return -EINVAL;
    return check_resume_size(settings, choices);
}
