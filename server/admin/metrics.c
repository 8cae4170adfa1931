#include "server/admin/metrics.h"

#include <ctype.h>
#include <inttypes.h>
#include <sys/statvfs.h>

#include "common/clock.h"
#include "common/memory.h"
#include "server/stats/resources.h"

static double seconds(uint64_t time_us)
{
    return (double)time_us / SECOND_US;
}

static void declare_as(struct buffer *out, const char *name, const char *type, const char *help)
{
    buffer_printf(out, "# HELP fanbus_%s %s\n# TYPE fanbus_%s %s\n", name, help, name, type);
}

static void declare(struct buffer *out, const char *name, const char *help)
{
    declare_as(out, name, strstr(name, "_total") ? "counter" : "gauge", help);
}

static void add_number(struct buffer *out, const char *name, uint64_t value, const char *help)
{
    declare(out, name, help);
    buffer_printf(out, "fanbus_%s %" PRIu64 "\n", name, value);
}

static void add_seconds(struct buffer *out, const char *name, uint64_t time_us, const char *help)
{
    declare(out, name, help);
    buffer_printf(out, "fanbus_%s %.6f\n", name, seconds(time_us));
}

static void add_label(struct buffer *out, const char *label, const char *value)
{
    buffer_printf(out, "%s=\"", label);
    for (; *value; value++)
        buffer_printf(out, "%s%c", strchr("\"\\", *value) ? "\\" : "",
                      isprint((unsigned char)*value) ? *value : '?');
    buffer_append(out, SLICE("\""));
}

static void write_process(struct buffer *out, const struct node_info *node, bool is_ready)
{
    struct cpu_time cpu = resources_cpu_time();
    declare(out, "info", "This node's name and version.");
    buffer_append(out, SLICE("fanbus_info{version=\"" FANBUS_VERSION "\","));
    add_label(out, "name", node->settings->node_name);
    buffer_append(out, SLICE("} 1\n"));
    add_number(out, "ready", is_ready, "Whether this node has joined and is not draining.");
    add_seconds(out, "uptime_seconds", clock_now_us() - node->started_us, "Time since the start.");
    add_number(out, "workers", node->stats->count, "Worker threads.");
    add_seconds(out, "cpu_seconds_total", cpu.user_us + cpu.system_us, "CPU time used.");
    add_number(out, "resident_memory_bytes", resources_resident_size(),
               "Memory that the process holds.");
}

static void write_clients(struct buffer *out, const struct node_info *node)
{
    add_number(out, "clients", stats_client_count(node->stats), "Connected clients.");
    add_number(out, "max_clients", node->max_clients, "The limit on clients.");
    add_number(out, "max_client_memory_bytes", node->settings->max_client_memory,
               "The limit on bytes that clients can make the node hold.");
    add_number(out, "used_client_memory_bytes", budget_used(node->budget),
               "Bytes that count towards that limit: buffers, names, and what is in flight.");
}

static void write_stats(struct buffer *out, const struct stats_set *stats)
{
    for (enum stat_id id = 0; id < STAT_DESCRIBED; id++) {
        const struct stat_description *stat = &stat_descriptions[id];
        if (stat->help)
            declare(out, stat->metric, stat->help);
        buffer_printf(out, "fanbus_%s", stat->metric);
        if (stat->reason)
            buffer_printf(out, "{reason=\"%s\"}", stat->reason);
        buffer_printf(out, " %" PRIu64 "\n", stats_total(stats, id));
    }
}

static void write_latency(struct buffer *out, const struct stats_set *stats)
{
    const char *name = "publish_latency_seconds";
    declare_as(out, name, "histogram", "Time from reading a publish until its reply is ready.");
    uint64_t count = 0;
    for (unsigned i = 0; i < STATS_LATENCY_BUCKETS; i++) {
        char bound[16] = "+Inf";
        if (i < COUNT_OF(stats_latency_bounds_us))
            snprintf(bound, sizeof(bound), "%g", seconds(stats_latency_bounds_us[i]));
        count += stats_total(stats, STAT_LATENCY_FIRST_BUCKET + i);
        buffer_printf(out, "fanbus_%s_bucket{le=\"%s\"} %" PRIu64 "\n", name, bound, count);
    }
    buffer_printf(out, "fanbus_%s_sum %.6f\nfanbus_%s_count %" PRIu64 "\n", name,
                  seconds(stats_total(stats, STAT_LATENCY_SUM_US)), name, count);
}

static void write_bus(struct buffer *out, const struct node_info *node,
                      const struct cluster_status *status)
{
    add_number(out, "members", status->members_in_step, "Members in step, this node included.");
    add_number(out, "member_lags_total", status->times_lagging, "Times a member fell out of step.");
    add_number(out, "replay_log_bytes", status->log_bytes, "Size of the replay log.");
    add_number(out, "max_replay_log_bytes", node->settings->replay_log_size,
               "The limit on the replay log.");
    add_number(out, "replayed_bytes_total", status->replayed_bytes, "Bytes sent to members again.");
    add_number(out, "overflown_bytes_total", status->overflown_bytes,
               "Bytes dropped from a full replay log while a member still needed them.");
    add_number(out, "bus_frames_sent_total", status->frames_sent, "Frames sent on the bus.");
    add_number(out, "bus_frames_received_total", status->frames_received,
               "Frames received on the bus.");
    add_number(out, "bus_frames_refused_total", status->frames_refused,
               "Frames that were malformed, wrongly signed or of another version.");
    add_number(out, "bus_unproven_closed_total", status->unproven_closed,
               "Connections to the bus that were too many or too slow to prove themselves.");
}

/* A node that has restarted can be two members for a moment, and a series may appear only once. */
static void drop_former_selves(struct membership_view *view)
{
    size_t kept = 0;
    for (size_t i = 0; i < view->count; i++) {
        const struct cluster_member_status member = view->members[i];
        size_t twin = 0;
        while (twin < kept && (strcmp(view->members[twin].name, member.name) != 0 ||
                               !address_equal(&view->members[twin].address, &member.address)))
            twin++;
        if (twin == kept || member.state > view->members[twin].state)
            view->members[twin] = member;
        kept += twin == kept;
    }
    view->count = kept;
}

/* Leaves the labels open. */
static void begin_member(struct buffer *out, const char *metric, const char *name,
                         const struct address *address)
{
    buffer_printf(out, "fanbus_%s{address=\"%s\",", metric,
                  address->host[0] ? address_format(address).text : "");
    add_label(out, "member", name);
}

static void write_members(struct buffer *out, const struct membership_view *view)
{
    declare(out, "member_state", "1 for the state in which this node sees another member.");
    for (size_t i = 0; i < view->count; i++) {
        for (enum member_state state = MEMBER_LAGGING; state <= MEMBER_IN_STEP; state++) {
            begin_member(out, "member_state", view->members[i].name, &view->members[i].address);
            buffer_printf(out, ",state=\"%s\"} %d\n", member_state_name(state),
                          view->members[i].state == state);
        }
    }
    declare(out, "member_round_trip_seconds", "Time for a frame to a member and back.");
    for (size_t i = 0; i < view->count; i++) {
        begin_member(out, "member_round_trip_seconds", view->members[i].name,
                     &view->members[i].address);
        buffer_printf(out, "} %.6f\n", seconds(view->members[i].round_trip_us));
    }
    declare(out, "member_backlog_bytes", "Bytes that a member has not acknowledged.");
    for (size_t i = 0; i < view->count; i++) {
        begin_member(out, "member_backlog_bytes", view->members[i].name, &view->members[i].address);
        buffer_printf(out, "} %" PRIu64 "\n", view->members[i].backlog_bytes);
    }
}

static void write_missing(struct buffer *out, const struct membership_view *view)
{
    add_number(out, "missing_nodes", view->missing_count,
               "Nodes that are silent, have vanished, or are expected by the settings.");
    declare(out, "member_missing_seconds", "For how long each of those has been missing.");
    for (const struct missing_node *node = view->missing;
         node < view->missing + view->missing_count; node++) {
        begin_member(out, "member_missing_seconds", node->name, &node->address);
        buffer_printf(out, "} %.6f\n", seconds(clock_now_us() - node->since_us));
    }
}

/* Other bytes than printable ASCII become %XX, so that no two names make the same series. */
static void add_name_label(struct buffer *out, const char *label, struct slice name)
{
    buffer_printf(out, ",%s=\"", label);
    for (size_t i = 0; i < name.size; i++) {
        unsigned char byte = (unsigned char)name.data[i];
        buffer_printf(out, isprint(byte) && !strchr("\"\\%", byte) ? "%c" : "%%%02X", byte);
    }
    buffer_append(out, SLICE("\""));
}

/* `offset` is that of a number in struct stream_stats. */
static void write_streams(struct buffer *out, struct slice streams, bool are_groups, size_t offset,
                          const char *name, const char *help)
{
    struct stream_stats each;
    declare(out, name, help);
    while (stream_stats_next(&streams, &each)) {
        if (each.is_group != are_groups)
            continue;
        buffer_printf(out, "fanbus_%s{database=\"%u\"", name, each.database);
        add_name_label(out, "stream", each.stream);
        if (are_groups)
            add_name_label(out, "group", each.group);
        buffer_printf(out, "} %" PRIu64 "\n", *(const uint64_t *)((const char *)&each + offset));
    }
}

static void write_queues(struct buffer *out, struct store *store, bool has_names)
{
    struct store_view *view = store_view(store);
    if (!view)
        return;
    struct slice streams = has_names ? store_view_streams(view) : SLICE("");
    add_number(out, "queues", view->keys.lists, "Queues that hold a job.");
    add_number(out, "queue_jobs", view->keys.jobs, "Jobs in all queues.");
    add_number(out, "queue_longest_jobs", view->keys.longest_length, "Jobs in the longest queue.");
    add_number(out, "queue_waiters", view->waiters, "Blocking reads that wait, from every node.");
    add_number(out, "streams", view->keys.streams, "Streams in the store.");
    add_number(out, "stream_entries", view->keys.entries, "Entries in all streams.");
    write_streams(out, streams, false, offsetof(struct stream_stats, length), "stream_length",
                  "Entries in a stream.");
    write_streams(out, streams, true, offsetof(struct stream_stats, lag), "stream_group_lag",
                  "Entries that a consumer group has yet to be given.");
    write_streams(out, streams, true, offsetof(struct stream_stats, pending),
                  "stream_group_pending",
                  "Entries that a consumer group was given, and has not acknowledged.");
    add_number(out, "queue_store_bytes", view->store_bytes, "Size of the queue store.");
    add_number(out, "max_queue_store_bytes", view->max_bytes, "The limit on the queue store.");
    free(view);
}

/* Leaves the labels open. */
static void begin_copy(struct buffer *out, const char *name, const char *copy)
{
    buffer_printf(out, "fanbus_%s{", name);
    add_label(out, "copy", copy);
}

static void write_copies(struct buffer *out, const struct store_health *health)
{
    declare(out, "store_copy_state", "1 for the state in which this node sees a copy.");
    for (size_t i = 0; i < health->count; i++) {
        for (struct copy_health each = {0}; each.state < COPY_STATE_COUNT; each.state++) {
            begin_copy(out, "store_copy_state", health->copies[i].name);
            buffer_printf(out, ",state=\"%s\"} %d\n", copy_health_state(&each),
                          health->copies[i].state == each.state);
        }
    }
    declare(out, "store_copy_sound", "Whether a copy counts towards a majority.");
    for (size_t i = 0; i < health->count; i++) {
        begin_copy(out, "store_copy_sound", health->copies[i].name);
        buffer_printf(out, "} %d\n", copy_health_is_sound(&health->copies[i]));
    }
    declare(out, "store_copy_lag_entries", "Entries of the leader's log that a copy lacks.");
    for (size_t i = 0; i < health->count; i++) {
        begin_copy(out, "store_copy_lag_entries", health->copies[i].name);
        buffer_printf(out, "} %" PRIu64 "\n", health->copies[i].lag);
    }
}

/* Pushes are refused while a disk still has some room, and its copy looks well. */
static void write_disk(struct buffer *out, const struct settings *settings)
{
    struct statvfs disk;
    if (names_has(settings->queue_node, settings->node_name) &&
        statvfs(settings->data_dir, &disk) == 0)
        add_number(out, "store_disk_free_bytes", (uint64_t)disk.f_bavail * disk.f_frsize,
                   "Room left on the disk that holds this node's copy.");
}

static void write_store(struct buffer *out, const struct store_health *health)
{
    add_number(out, "store_available", health->is_available,
               "Whether this node has a leader to send the store's commands to.");
    declare(out, "store_leader", "1 for the copy that this node takes for the leader.");
    if (health->is_available) {
        begin_copy(out, "store_leader", health->leader);
        buffer_append(out, SLICE("} 1\n"));
    }
    if (health->count > 0)
        write_copies(out, health);
}

void metrics_write(struct buffer *out, const struct node_info *node, struct store *store,
                   bool is_ready, bool has_names)
{
    write_process(out, node, is_ready);
    write_clients(out, node);
    write_stats(out, node->stats);
    write_latency(out, node->stats);
    if (store) {
        write_queues(out, store, has_names);
        struct store_health *health = store_health(store);
        if (health->is_wanted) {
            write_store(out, health);
            write_disk(out, node->settings);
        }
        free(health);
    }

    struct membership_view *view = membership_view(node->membership);
    drop_former_selves(view);
    write_bus(out, node, &view->status);
    write_members(out, view);
    write_missing(out, view);
    free(view);
}
