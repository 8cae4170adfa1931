#include "server/commands/slowlog.h"

#include "common/clock.h"
#include "common/memory.h"
#include "server/commands/catalog.h"
#include "server/commands/excerpt.h"

#define USUAL_COUNT 10

/* A record's body is a u64, the most entries that are wanted. */
enum slowlog_function {
    SLOWLOG_LIST = FUNCTIONS_OF_SLOWLOG,
    SLOWLOG_COUNT,
    SLOWLOG_CLEAR,
};

/* An entry crosses the bus: u64 id, u64 seconds since 1970, u64 microseconds taken, and the bytes
 * of the excerpt, the client's address and its name. */
struct slowlog {
    pthread_mutex_t lock;
    struct ring entries; /* of struct buffer, oldest first */
    size_t max_length;
    uint64_t last_id;
};

struct slowlog *slowlog_new(void)
{
    struct slowlog *log = NEW(struct slowlog);
    pthread_mutex_init(&log->lock, NULL);
    log->entries = RING_OF(struct buffer);
    return log;
}

static void trim(struct slowlog *log, size_t length)
{
    for (; log->entries.count > length; ring_pop(&log->entries))
        buffer_fini(ring_at(&log->entries, 0));
}

void slowlog_free(struct slowlog *log)
{
    trim(log, 0);
    ring_fini(&log->entries);
    pthread_mutex_destroy(&log->lock);
    free(log);
}

void slowlog_set_max_length(struct slowlog *log, size_t length)
{
    pthread_mutex_lock(&log->lock);
    log->max_length = length;
    trim(log, length);
    pthread_mutex_unlock(&log->lock);
}

void slowlog_add(struct slowlog *log, const struct client *client, struct slice excerpt,
                 uint64_t time_us)
{
    struct address remote = connection_remote(&client->connection);
    const char *name = client->name ? client->name : "";
    uint64_t wall_us = clock_wall_us();
    struct buffer entry = {0};
    encode_u64(&entry, 0);
    encode_u64(&entry, wall_us / SECOND_US);
    encode_u64(&entry, time_us);
    encode_bytes(&entry, excerpt);
    encode_bytes(&entry, slice_of(address_format(&remote).text));
    encode_bytes(&entry, (struct slice){name, strnlen(name, EXCERPT_MAX_WORD_SIZE)});

    pthread_mutex_lock(&log->lock);
    /* As the time, ids rise across the cluster with no counter to agree on. */
    log->last_id = MAX(log->last_id + 1, wall_us);
    put_integer(entry.data, log->last_id, sizeof(log->last_id));
    *(struct buffer *)ring_push(&log->entries) = entry;
    trim(log, log->max_length);
    pthread_mutex_unlock(&log->lock);
}

static uint64_t first_number(struct slice bytes)
{
    return decode_u64(&(struct decoder){.rest = bytes});
}

static uint32_t run_function(void *owner, const struct record *record, const struct batch_run *run)
{
    struct slowlog *log = owner;
    if (!log)
        return 0;
    pthread_mutex_lock(&log->lock);
    size_t length = log->entries.count;
    if (record->function == SLOWLOG_CLEAR)
        trim(log, 0);
    if (record->function == SLOWLOG_LIST)
        for (size_t i = length - MIN(length, first_number(record->body)); i < length; i++)
            batch_result_push_name(run->result, buffer_slice(ring_at(&log->entries, i)));
    pthread_mutex_unlock(&log->lock);
    return (uint32_t)length;
}

void slowlog_add_functions(struct function_table *table, struct slowlog *log)
{
    static const struct function functions[] = {
        {SLOWLOG_LIST, FUNCTION_LISTS, .run = run_function},
        {SLOWLOG_COUNT, 0, .run = run_function},
        {SLOWLOG_CLEAR, 0, .run = run_function},
    };
    function_table_add(table, functions, COUNT_OF(functions), log);
}

static void call_members(const struct invocation *invocation, enum slowlog_function function,
                         uint64_t wanted, call_reply *reply)
{
    char body[sizeof(wanted)];
    put_integer(body, wanted, sizeof(body));
    batcher_add(invocation->services->batcher,
                &(struct record){.function = (uint8_t)function, .body = {body, sizeof(body)}});
    batcher_await(invocation->services->batcher, invocation->client, reply);
}

static int compare_newest_first(const void *a, const void *b)
{
    uint64_t a_id = first_number(*(const struct slice *)a);
    uint64_t b_id = first_number(*(const struct slice *)b);
    return (a_id < b_id) - (a_id > b_id);
}

static void reply_entry(struct reply reply, struct slice entry, bool shows_data)
{
    struct decoder in = {.rest = entry};
    reply_array(reply, 6);
    for (int i = 0; i < 3; i++)
        reply_integer(reply, (int64_t)decode_u64(&in));
    excerpt_reply(reply, decode_bytes(&in), shows_data);
    reply_bulk(reply, decode_bytes(&in));
    reply_bulk(reply, decode_bytes(&in));
}

static void reply_entries(struct reply reply, const struct call_result *call)
{
    if (!batcher_check_listing(reply, call))
        return;
    size_t count = 0, capacity = USUAL_COUNT;
    struct slice *entries = memory_new_zeroed(capacity, sizeof(*entries));
    struct slice names = buffer_slice(&call->result->names);
    for (struct slice entry; batch_result_next_name(&names, call->first, &entry);) {
        entries = memory_grow(entries, &capacity, count + 1, sizeof(entry));
        entries[count++] = entry;
    }
    qsort(entries, count, sizeof(*entries), compare_newest_first);

    struct record record;
    CHECK(record_next(&(struct slice){call->records.data, call->records.size}, &record));
    count = MIN(count, first_number(record.body));
    /* Being an admin gives no right to read messages or values. */
    const struct user *user = call->client->identity.user;
    bool shows_data = user && user->has_whole[RIGHT_SUBSCRIBE] && user->has_whole[RIGHT_QUEUE];
    reply_array(reply, count);
    for (size_t i = 0; i < count; i++)
        reply_entry(reply, entries[i], shows_data);
    free(entries);
}

static void slowlog_get_command(const struct invocation *invocation)
{
    int64_t count = USUAL_COUNT;
    if (invocation->count > 3)
        reply_error(
            command_reply(invocation),
            "ERR unknown subcommand or wrong number of arguments for '%.*s'. Try SLOWLOG HELP.",
            SHOWN(invocation->arguments[1]));
    else if (invocation->count == 3 &&
             (slice_to_integer(invocation->arguments[2], &count) < 0 || count < -1))
        command_fail(invocation, "count should be greater than or equal to -1");
    else
        call_members(invocation, SLOWLOG_LIST, (uint64_t)count, reply_entries);
}

static void slowlog_len_command(const struct invocation *invocation)
{
    call_members(invocation, SLOWLOG_COUNT, 0, batcher_reply_total);
}

static void reply_cleared(struct reply reply, const struct call_result *call UNUSED)
{
    reply_status(reply, "OK");
}

static void slowlog_reset_command(const struct invocation *invocation)
{
    call_members(invocation, SLOWLOG_CLEAR, 0, reply_cleared);
}

// clang-format off
const struct command slowlog_commands[] = {
    {"slowlog", -2, NULL, COMMAND_PARENT,
     DOC("server", "", "Asks about the commands that any node was slow to answer.")},
    {"slowlog|get", -2, slowlog_get_command, COMMAND_CALLS | COMMAND_LISTS, .right = RIGHT_ADMIN,
     DOC("server", "[count]", "Gives the latest entries: 10, or so many, or with -1 all.")},
    {"slowlog|len", 2, slowlog_len_command, COMMAND_CALLS, .right = RIGHT_ADMIN,
     DOC("server", "", "Counts the entries.")},
    {"slowlog|reset", 2, slowlog_reset_command, COMMAND_CALLS, .right = RIGHT_ADMIN,
     DOC("server", "", "Deletes the entries.")},
    {"slowlog|help", 2, catalog_help_command, COMMAND_REPORTS,
     DOC("server", "", CATALOG_HELP_SUMMARY)},
    {0},
};
// clang-format on
