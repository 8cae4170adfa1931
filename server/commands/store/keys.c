/* The commands on keys of any type, and on whole databases. */
#include "server/commands/catalog.h"
#include "server/commands/store/scan.h"
#include "server/store/keys/database.h"

/* What a key's own record takes, besides its name. */
#define KEY_OVERHEAD 80

static void count_keys(struct store_call *call, bool should_delete)
{
    uint64_t count = 0;
    for (size_t i = 1; i < call->count; i++) {
        keyspace_settle(call->keyspace);
        struct key *key = call_key(call, i);
        count += key_exists(key);
        if (should_delete)
            key_delete(key);
    }
    call_reply_count(call, count);
}

static void del_command(struct store_call *call)
{
    if (call_may_change_keys(call, call->count - 1))
        count_keys(call, true);
}

static void exists_command(struct store_call *call)
{
    count_keys(call, false);
}

static void type_command(struct store_call *call)
{
    reply_status(call->reply, key_methods_of(call_key(call, 1)->record.type)->name);
}

/* The variant is whether the new name must be free. */
static void rename_command(struct store_call *call)
{
    struct key *from = call_key(call, 1), *to = call_key(call, 2);
    bool is_renamed = from != to && !(call_variant(call) && key_exists(to));
    if (!key_exists(from)) {
        call_fail(call, "no such key");
    } else if (!is_renamed || call_may_exceed(call, to->name.bytes.size)) {
        if (is_renamed)
            key_rename(from, to);
        if (call_variant(call))
            reply_integer(call->reply, is_renamed);
        else
            call_reply_ok(call);
    }
}

static bool on_key(void *context, struct slice name, const struct key_record *record)
{
    struct scan *scan = context;
    return (scan->type && !slice_is_word(*scan->type, key_methods_of(record->type)->name)) ||
           !call_may_show(scan->call, name) || scan_add(scan, name, SLICE(""));
}

static void scan_command(struct store_call *call)
{
    struct scan scan;
    if (scan_begin(&scan, call, 1) && scan_parse_options(&scan, NULL))
        scan_end(&scan, database_scan(call->keyspace, call->database, scan.cursor, scan.count,
                                      on_key, &scan));
}

static void keys_command(struct store_call *call)
{
    struct scan scan;
    if (!scan_begin(&scan, call, 0) || !scan_set_pattern(&scan, 1))
        return;
    database_scan(call->keyspace, call->database, 0, SIZE_MAX, on_key, &scan);
    scan_end_array(&scan);
}

static void dbsize_command(struct store_call *call)
{
    keyspace_close_keys(call->keyspace);
    call_reply_count(call, call->keyspace->summary.databases[call->database].keys);
}

/* The variant is whether it is for all databases. */
static void flush_command(struct store_call *call)
{
    unsigned first = call_variant(call) ? 0 : call->database;
    unsigned end = call_variant(call) ? KEY_DATABASE_COUNT : first + 1;
    if (!call_ends_as_flush(call, 1)) {
        call_fail_syntax(call);
        return;
    }
    for (unsigned database = first; database < end; database++) {
        if (!database_can_flush(call->keyspace, database)) {
            call_fail(call, "too many earlier flushes are still being reclaimed");
            return;
        }
    }
    for (unsigned database = first; database < end; database++)
        database_flush(call->keyspace, database);
    call_reply_ok(call);
}

static bool check_samples(const struct store_call *call, size_t index)
{
    int64_t samples;
    if (!call_has_word(call, index, "samples") || index + 1 == call->count)
        return call_fail_syntax(call);
    return call_integer(call, index + 1, &samples) && (samples >= 0 || call_fail_syntax(call));
}

static void memory_usage_command(struct store_call *call)
{
    for (size_t i = 3; i < call->count; i += 2)
        if (!check_samples(call, i))
            return;
    struct key *key = call_key(call, 2);
    if (key_exists(key))
        call_reply_count(call, KEY_OVERHEAD + key->name.bytes.size +
                                   key_methods_of(key->record.type)->measure(key));
    else
        reply_null(call->reply);
}

// clang-format off
const struct command keys_commands[] = {
    {"del", -2, STORE(del_command, 0), ON_KEYS(1, -1, "generic", "key...", "Deletes keys.")},
    {"unlink", -2, STORE(del_command, 0), ON_KEYS(1, -1, "generic", "key...", "Is DEL.")},
    {"exists", -2, STORE(exists_command, STORE_READS),
     ON_KEYS(1, -1, "generic", "key...", "Counts those of the keys that exist.")},
    {"type", 2, STORE(type_command, STORE_READS), ON_KEY("generic", "key", "Names a key's type.")},
    {"rename", 3, STORE_AS(rename_command, 0, false),
     ON_KEYS(1, 2, "generic", "key newkey", "Gives a key another name.")},
    {"renamenx", 3, STORE_AS(rename_command, 0, true),
     ON_KEYS(1, 2, "generic", "key newkey", "Gives a key a name that is not in use.")},
    {"scan", -2, STORE(scan_command, STORE_READS),
     ON_KEYS(0, 0, "generic", "cursor [MATCH pattern] [COUNT count] [TYPE type]",
             "Names the keys, a few at a time.")},
    {"keys", 2, STORE(keys_command, STORE_READS),
     ON_KEYS(0, 0, "generic", "pattern", "Names all the keys that match.")},
    {"dbsize", 1, STORE(dbsize_command, STORE_READS),
     ON_KEYS(0, 0, "server", "", "Counts the database's keys.")},
    {"flushdb", -1, STORE_AS(flush_command, 0, false), .right = RIGHT_ADMIN,
     DOC("server", "[ASYNC|SYNC]", "Deletes the database's keys.")},
    {"flushall", -1, STORE_AS(flush_command, 0, true), .right = RIGHT_ADMIN,
     DOC("server", "[ASYNC|SYNC]", "Deletes the keys of every database.")},
    {"memory", -2, NULL, COMMAND_PARENT, DOC("server", "", "Asks how large keys are.")},
    {"memory|usage", -3, STORE(memory_usage_command, STORE_READS),
     ON_KEYS(2, 2, "server", "key [SAMPLES count]", "Estimates a key's bytes on disk.")},
    {"memory|help", 2, catalog_help_command, COMMAND_REPORTS,
     DOC("server", "", CATALOG_HELP_SUMMARY)},
    {0},
};
// clang-format on
