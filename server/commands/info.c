/* INFO: Redis's sections, with the fields that mean something here, and one of our own. */
#include <inttypes.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/memory.h"
#include "server/commands/command_stats.h"
#include "server/commands/info_keyspace.h"
#include "server/stats/resources.h"
#include "server/store/store.h"

static void add_number(struct buffer *out, const char *name, uint64_t value)
{
    buffer_printf(out, "%s:%" PRIu64 "\r\n", name, value);
}

static void add_text(struct buffer *out, const char *name, const char *value)
{
    buffer_printf(out, "%s:%s\r\n", name, value);
}

static void add_stats(struct buffer *out, const struct services *services, const char *section)
{
    for (enum stat_id id = 0; id < STAT_DESCRIBED; id++)
        if (strcmp(stat_descriptions[id].info_section, section) == 0)
            add_number(out, stat_descriptions[id].info_field,
                       stats_total(services->node->stats, id));
}

static void write_server(struct buffer *out, const struct services *services)
{
    const struct node_info *node = services->node;
    uint64_t uptime_s = (clock_now_us() - node->started_us) / SECOND_US;
    add_text(out, "redis_version", REDIS_VERSION);
    add_text(out, "fanbus_version", FANBUS_VERSION);
    add_text(out, "redis_mode", "standalone");
    add_number(out, "arch_bits", 8 * sizeof(void *));
    add_number(out, "process_id", (uint64_t)getpid());
    add_text(out, "run_id", node->run_id);
    add_number(out, "tcp_port", node->settings->port);
    add_number(out, "server_time_usec", clock_wall_us());
    add_number(out, "uptime_in_seconds", uptime_s);
    add_number(out, "uptime_in_days", uptime_s / 86400);
}

static void write_clients(struct buffer *out, const struct services *services)
{
    add_number(out, "connected_clients", stats_client_count(services->node->stats));
    add_number(out, "maxclients", services->node->max_clients);
}

static void write_memory(struct buffer *out, const struct services *services)
{
    size_t resident = resources_resident_size();
    add_number(out, "used_memory", resident);
    buffer_printf(out, "used_memory_human:%.2fM\r\n", (double)resident / MIB);
    add_number(out, "used_memory_rss", resident);
    add_text(out, "maxmemory_policy", "noeviction");
    add_number(out, "fanbus_used_client_memory", budget_used(services->node->budget));
}

static void write_persistence(struct buffer *out, const struct services *services UNUSED)
{
    add_number(out, "loading", 0);
}

static void write_stats(struct buffer *out, const struct services *services)
{
    struct registry *registry = &services->pubsub->registry;
    const struct stats_set *stats = services->node->stats;
    add_number(out, "evicted_clients", stats_total(stats, STAT_CUT_MEMORY));
    add_number(out, "client_output_buffer_limit_disconnections",
               stats_total(stats, STAT_CUT_OUTBOX));
    add_number(out, "pubsub_channels", registry_count_on_node(registry, TOPIC_CHANNEL));
    add_number(out, "pubsub_patterns", registry_count_on_node(registry, TOPIC_PATTERN));
    add_number(out, "pubsubshard_channels", registry_count_on_node(registry, TOPIC_SHARD));
}

static void write_replication(struct buffer *out, const struct services *services UNUSED)
{
    add_text(out, "role", "master");
    add_number(out, "connected_slaves", 0);
}

static void write_cpu(struct buffer *out, const struct services *services UNUSED)
{
    struct cpu_time time = resources_cpu_time();
    buffer_printf(out, "used_cpu_sys:%.6f\r\nused_cpu_user:%.6f\r\n",
                  (double)time.system_us / SECOND_US, (double)time.user_us / SECOND_US);
}

static void write_commandstats(struct buffer *out, const struct services *services)
{
    command_stats_write(services->node->command_stats, out);
}

static void write_cluster(struct buffer *out, const struct services *services UNUSED)
{
    add_number(out, "cluster_enabled", 0);
}

static void write_members(struct buffer *out, const struct services *services)
{
    struct membership_view *view = membership_view(services->node->membership);
    add_number(out, "fanbus_members", view->status.members_in_step);
    for (size_t i = 0; i < view->count; i++) {
        const struct cluster_member_status *member = &view->members[i];
        buffer_printf(out, "fanbus_member%zu:name=%s,address=%s,state=%s", i, member->name,
                      address_format(&member->address).text, member_state_name(member->state));
        buffer_printf(out, ",round_trip_us=%" PRIu64 ",backlog_bytes=%" PRIu64 "\r\n",
                      member->round_trip_us, member->backlog_bytes);
    }
    add_number(out, "fanbus_times_lagging", view->status.times_lagging);
    add_number(out, "fanbus_replay_log_bytes", view->status.log_bytes);
    add_number(out, "fanbus_replayed_bytes", view->status.replayed_bytes);
    add_number(out, "fanbus_overflown_bytes", view->status.overflown_bytes);
    add_number(out, "fanbus_frames_sent", view->status.frames_sent);
    add_number(out, "fanbus_frames_received", view->status.frames_received);
    add_number(out, "fanbus_frames_refused", view->status.frames_refused);
    add_number(out, "fanbus_unproven_closed", view->status.unproven_closed);
    free(view);
}

/* Clients split such a line at every comma and equals sign. */
static void add_escaped(struct buffer *out, const char *text)
{
    for (; *text; text++)
        buffer_printf(out, strchr(",=%", *text) ? "%%%02X" : "%c", *text);
}

/* A user sees its own, and an admin everyone's. */
static void write_absentees(struct buffer *out, const struct invocation *invocation)
{
    const struct user *user = invocation->client->identity.user;
    struct absentee_list list;
    absentees_read(invocation->services->node->absentees, &list);
    size_t shown = 0;
    for (const struct absentee *each = list.each; each < list.each + list.count; each++) {
        if (!user->has_whole[RIGHT_ADMIN] && strcmp(each->user, user->name) != 0)
            continue;
        buffer_printf(out, "fanbus_absent%zu:user=%s,name=", shown++, each->user);
        add_escaped(out, each->name);
        buffer_printf(out, ",seconds=%" PRIu64 ",subscriptions=%zu,held_bytes=%zu\r\n",
                      (clock_now_us() - each->since_us) / SECOND_US, each->subscriptions,
                      each->held_bytes);
    }
}

static void write_store(struct buffer *out, const struct services *services)
{
    struct store_health *health = store_health(services->store->store);
    add_number(out, "fanbus_store_available", health->is_available);
    buffer_printf(out,
                  "fanbus_store_id:" STORE_ID_FORMAT "\r\nfanbus_store_leader:", health->store_id);
    add_escaped(out, health->leader);
    buffer_printf(out, "\r\n");
    add_number(out, "fanbus_store_copies", health->count);
    for (size_t i = 0; i < health->count; i++) {
        const struct copy_health *copy = &health->copies[i];
        buffer_printf(out, "fanbus_store_copy%zu:name=", i);
        add_escaped(out, copy->name);
        buffer_printf(out, ",state=%s,voter=%d,lag=%" PRIu64 "\r\n", copy_health_state(copy),
                      copy->is_voter, copy->lag);
    }
    free(health);
}

static void write_fanbus(struct buffer *out, const struct services *services)
{
    add_text(out, "fanbus_node_name", services->node->settings->node_name);
    add_number(out, "fanbus_workers", services->node->stats->count);
    write_members(out, services);
    write_store(out, services);
}

static bool is_asked_for(const struct invocation *invocation, const char *section)
{
    bool is_default = strcmp(section, "Commandstats") != 0;
    for (size_t i = 1; i < invocation->count; i++) {
        struct slice word = invocation->arguments[i];
        if (slice_is_word(word, section) || slice_is_word(word, "all") ||
            (is_default && slice_is_word(word, "default")) || slice_is_word(word, "everything"))
            return true;
    }
    return is_default && invocation->count == 1;
}

static void info_command(const struct invocation *invocation)
{
    static const struct {
        const char *title;
        void (*write)(struct buffer *out, const struct services *services);
    } sections[] = {
        {"Server", write_server},   {"Clients", write_clients},
        {"Memory", write_memory},   {"Persistence", write_persistence},
        {"Stats", write_stats},     {"Replication", write_replication},
        {"CPU", write_cpu},         {"Commandstats", write_commandstats},
        {"Cluster", write_cluster}, {"Fanbus", write_fanbus},
    };
    struct buffer text = {0};
    for (size_t i = 0; i < COUNT_OF(sections); i++) {
        if (!is_asked_for(invocation, sections[i].title))
            continue;
        buffer_printf(&text, "%s# %s\r\n", text.size > 0 ? "\r\n" : "", sections[i].title);
        sections[i].write(&text, invocation->services);
        add_stats(&text, invocation->services, sections[i].title);
        if (sections[i].write == write_fanbus)
            write_absentees(&text, invocation);
    }
    if (is_asked_for(invocation, "keyspace")) {
        buffer_printf(&text, "%s# Keyspace\r\n", text.size > 0 ? "\r\n" : "");
        info_keyspace_reply(invocation, &text);
        return;
    }
    reply_text(command_reply(invocation), buffer_slice(&text));
    buffer_fini(&text);
}

// clang-format off
const struct command info_commands[] = {
    {"info", -1, info_command, COMMAND_REPORTS | COMMAND_NO_SCRIPT,
     .store = {info_keyspace_count, .flags = STORE_READS},
     DOC("server", "[section...]", "Reports on this node.")},
    {0},
};
// clang-format on
