/* The small commands that ask about the node. */
#include "common/clock.h"
#include "server/commands/catalog.h"
#include "server/resp/number.h"
#include "server/settings/key.h"

#define MAX_CONFIG_PATTERNS 256

struct config_search {
    const struct invocation *invocation;
    struct reply found;
    size_t count;
};

static void add_if_asked_for(void *context, const char *name, struct slice value)
{
    struct config_search *search = context;
    for (size_t i = 2; i < search->invocation->count; i++) {
        if (command_matches_name(search->invocation->arguments[i], name)) {
            reply_string(search->found, name);
            reply_bulk(search->found, value);
            search->count++;
            return;
        }
    }
}

static void config_get_command(const struct invocation *invocation)
{
    struct reply reply = command_reply(invocation);
    if (invocation->count > 2 + MAX_CONFIG_PATTERNS) {
        reply_error(reply, "ERR at most %d patterns can be given", MAX_CONFIG_PATTERNS);
        return;
    }
    struct buffer pairs = {0};
    struct double_text digits;
    struct config_search search = {.invocation = invocation, .found = {&pairs, reply.protocol}};
    const struct node_info *node = invocation->services->node;
    pthread_mutex_lock(node->settings_lock);
    settings_visit(node->settings, add_if_asked_for, &search);
    pthread_mutex_unlock(node->settings_lock);
    add_if_asked_for(&search, "databases", number_format_integer(KEY_DATABASE_COUNT, digits.bytes));
    add_if_asked_for(&search, "maxmemory-policy", SLICE("noeviction"));
    reply_map(reply, search.count);
    buffer_append(reply.out, buffer_slice(&pairs));
    buffer_fini(&pairs);
}

/* A change made here would reach one node behind the balancer, and end with its process. */
static void config_set_command(const struct invocation *invocation)
{
    struct slice name = invocation->arguments[2];
    const struct setting *setting = key_find_meant(&settings_table, name).setting;
    struct buffer advice = {0};
    if (setting) {
        buffer_printf(&advice, "set %s in each node's YAML file, then %s", setting->name,
                      setting->reloads ? "send the node SIGHUP" : "restart the node");
    } else {
        buffer_append(&advice, SLICE("settings go in each node's YAML file, and there is no "));
        key_write_unknown(&settings_table, name, &advice);
    }
    reply_error(command_reply(invocation), "ERR CONFIG SET is not supported: %.*s",
                (int)advice.size, advice.data);
    buffer_fini(&advice);
}

static void role_command(const struct invocation *invocation)
{
    struct reply reply = command_reply(invocation);
    reply_array(reply, 3);
    reply_string(reply, "master");
    reply_integer(reply, 0);
    reply_array(reply, 0);
}

static void reply_time(struct reply reply, uint64_t now_us)
{
    reply_array(reply, 2);
    reply_decimal(reply, now_us / SECOND_US);
    reply_decimal(reply, now_us % SECOND_US);
}

static void time_command(const struct invocation *invocation)
{
    reply_time(command_reply(invocation), clock_wall_us());
}

/* The one by which keys expire, which stands still during a script. */
static void time_in_script(struct store_call *call)
{
    reply_time(call->reply, (uint64_t)call->keyspace->now_ms * MILLISECOND_US);
}

// clang-format off
const struct command server_commands[] = {
    {"role", 1, role_command, 0,
     DOC("server", "", "Replies that this is a master with no replicas.")},
    {"time", 1, time_command, 0, .store = {time_in_script, .flags = STORE_READS},
     DOC("server", "", "Gives this node's time.")},
    {"config", -2, NULL, COMMAND_PARENT, DOC("server", "", "Reads this node's settings.")},
    {"config|get", -3, config_get_command, COMMAND_REPORTS, .names = {2, -1, false}, .right = RIGHT_ADMIN,
     DOC("server", "pattern...", "Gives the settings whose names match.")},
    {"config|set", -4, config_set_command, COMMAND_REPORTS | COMMAND_HAS_SECRETS,
     .right = RIGHT_ADMIN,
     DOC("server", "name value", "Changes nothing, and says how to change that setting.")},
    {"config|help", 2, catalog_help_command, COMMAND_REPORTS,
     DOC("server", "", CATALOG_HELP_SUMMARY)},
    {0},
};
// clang-format on
