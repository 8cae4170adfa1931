/* XINFO. */
#include "server/commands/catalog.h"
#include "server/commands/store/stream_groups.h"

struct report {
    struct store_call *call;
    const struct group *group;
    uint64_t limit; /* on each list of entries */
};

static void add_number(struct reply reply, const char *name, int64_t number)
{
    reply_string(reply, name);
    reply_integer(reply, number);
}

static void add_count(struct reply reply, const char *name, uint64_t count)
{
    add_number(reply, name, (int64_t)count);
}

static void add_if_known(struct reply reply, const char *name, int64_t number)
{
    reply_string(reply, name);
    if (number == GROUP_UNKNOWN)
        reply_null(reply);
    else
        reply_integer(reply, number);
}

static void add_id(struct reply reply, const char *name, struct stream_id id)
{
    reply_string(reply, name);
    stream_reply_id(reply, id);
}

static void begin_named(struct store_call *call, size_t field_count, struct slice name)
{
    reply_map(call->reply, field_count);
    reply_string(call->reply, "name");
    call_reply_bulk(call, name);
}

static void add_progress(struct reply reply, const struct group *group)
{
    add_id(reply, "last-delivered-id", group->last_id);
    add_if_known(reply, "entries-read", group->read_count);
    add_if_known(reply, "lag", group_lag(group));
}

/* Returns NULL if it has replied. */
static const struct key *find_stream(const struct store_call *call)
{
    const struct key *key = call_key_as(call, 2, TYPE_STREAM);
    return !key || key_exists(key) || call_fail(call, "no such key") ? key : NULL;
}

static bool describe_consumer(void *context, const struct consumer *consumer)
{
    struct store_call *call = context;
    int64_t now_ms = call->keyspace->now_ms;
    begin_named(call, 4, consumer->name);
    add_count(call->reply, "pending", tree_count(consumer->pending));
    add_number(call->reply, "idle", MAX(now_ms - consumer->seen_ms, 0));
    add_number(call->reply, "inactive",
               consumer->active_ms == GROUP_UNKNOWN ? -1 : MAX(now_ms - consumer->active_ms, 0));
    return !call->shortage;
}

static void xinfo_consumers_command(struct store_call *call)
{
    const struct key *key = find_stream(call);
    struct group group;
    if (!key || !group_find_for_subcommand(call, key, &group))
        return;
    reply_array(call->reply, tree_count(group.consumers));
    consumers_visit(&group, describe_consumer, call);
}

static bool describe_group(void *context, const struct group *group)
{
    struct store_call *call = context;
    begin_named(call, 6, group->name);
    add_count(call->reply, "consumers", tree_count(group->consumers));
    add_count(call->reply, "pending", tree_count(group->pending));
    add_progress(call->reply, group);
    return !call->shortage;
}

static void xinfo_groups_command(struct store_call *call)
{
    const struct key *key = find_stream(call);
    if (!key)
        return;
    reply_array(call->reply, groups_count(key));
    groups_visit(key, describe_group, call);
}

static void add_pending(const struct report *report, struct tree pending, bool has_owners)
{
    struct reply reply = report->call->reply;
    struct pending_entry entry;
    uint64_t count = tree_count(pending);
    add_count(reply, "pel-count", count);
    reply_string(reply, "pending");
    reply_array(reply, MIN(count, report->limit));
    for (uint64_t rank = 0; rank < MIN(count, report->limit) &&
                            pending_find(report->group, pending_id_at(pending, rank), &entry) &&
                            call_has_room(report->call, entry.owner_size);
         rank++) {
        reply_array(reply, has_owners ? 4 : 3);
        stream_reply_id(reply, entry.id);
        if (has_owners)
            reply_bulk(reply, pending_owner(&entry));
        reply_integer(reply, entry.delivered_ms);
        reply_integer(reply, entry.delivery_count);
    }
}

static bool describe_consumer_fully(void *context, const struct consumer *consumer)
{
    const struct report *report = context;
    begin_named(report->call, 5, consumer->name);
    add_number(report->call->reply, "seen-time", consumer->seen_ms);
    add_number(report->call->reply, "active-time", consumer->active_ms);
    add_pending(report, consumer->pending, false);
    return !report->call->shortage;
}

static bool describe_group_fully(void *context, const struct group *group)
{
    struct report *report = context;
    struct reply reply = report->call->reply;
    report->group = group;
    begin_named(report->call, 7, group->name);
    add_progress(reply, group);
    add_pending(report, group->pending, true);
    reply_string(reply, "consumers");
    reply_array(reply, tree_count(group->consumers));
    consumers_visit(group, describe_consumer_fully, report);
    return !report->call->shortage;
}

static void begin_stream(struct reply reply, const struct key *key, size_t more_fields)
{
    struct stream_state state = stream_state(key);
    reply_map(reply, 7 + more_fields);
    add_count(reply, "length", key->record.length);
    /* There is no radix tree, but clients expect these. */
    add_count(reply, "radix-tree-keys", 0);
    add_count(reply, "radix-tree-nodes", 0);
    add_id(reply, "last-generated-id", state.last_id);
    add_id(reply, "max-deleted-entry-id", state.max_deleted_id);
    add_count(reply, "entries-added", state.added_count);
    add_id(reply, "recorded-first-entry-id", stream_id_at(key, 0));
}

static void add_entry(struct store_call *call, const char *name, const struct key *key,
                      uint64_t rank)
{
    reply_string(call->reply, name);
    if (key->record.length == 0)
        reply_null(call->reply);
    else
        stream_visit(key, (struct span){rank, 1, false}, stream_reply_entry, call);
}

static void describe_stream_fully(struct store_call *call, const struct key *key)
{
    int64_t limit = -1;
    if (!call_has_word(call, 3, "full") ||
        (call->count != 4 && (call->count != 6 || !call_has_word(call, 4, "count")))) {
        call_fail_subcommand(call, "XINFO");
        return;
    }
    if (call->count == 6 && !call_integer(call, 5, &limit))
        return;
    struct report report = {call, .limit = limit < 0    ? 10
                                           : limit == 0 ? UINT64_MAX
                                                        : (uint64_t)limit};
    begin_stream(call->reply, key, 2);
    reply_string(call->reply, "entries");
    stream_reply_span(call, key, (struct span){0, MIN(key->record.length, report.limit), false});
    reply_string(call->reply, "groups");
    reply_array(call->reply, groups_count(key));
    groups_visit(key, describe_group_fully, &report);
}

static void xinfo_stream_command(struct store_call *call)
{
    const struct key *key = find_stream(call);
    if (key && call->count > 3) {
        describe_stream_fully(call, key);
    } else if (key) {
        begin_stream(call->reply, key, 3);
        add_count(call->reply, "groups", groups_count(key));
        add_entry(call, "first-entry", key, 0);
        add_entry(call, "last-entry", key, key->record.length - 1);
    }
}

// clang-format off
const struct command stream_info_commands[] = {
    {"xinfo", -2, NULL, COMMAND_PARENT, DOC("stream", "", "Describes streams.")},
    {"xinfo|stream", -3, STORE(xinfo_stream_command, STORE_READS),
     ON_KEYS(2, 2, "stream", "key [FULL] [COUNT count]", "Describes a stream.")},
    {"xinfo|groups", 3, STORE(xinfo_groups_command, STORE_READS),
     ON_KEYS(2, 2, "stream", "key", "Describes its groups.")},
    {"xinfo|consumers", 4, STORE(xinfo_consumers_command, STORE_READS),
     ON_KEYS(2, 2, "stream", "key group", "Describes a group's consumers.")},
    {"xinfo|help", 2, catalog_help_command, COMMAND_REPORTS,
     DOC("stream", "", CATALOG_HELP_SUMMARY)},
    {0},
};
// clang-format on
