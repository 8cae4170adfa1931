#include "server/store/keyspace_stats.h"

#include "server/store/keys/key_index.h"
#include "server/store/types/group.h"
#include "server/store/types/stream.h"

#define KEYS_PER_STEP 500
/* Some frameworks keep a stream for each job's result, which must not crowd out those with groups.
 */
#define MAX_PLAIN_ROWS 500
#define MAX_GROUPED_ROWS 2000
#define MAX_STREAMS_SIZE (512 * KIB)
/* Scores are whole numbers, and a queue may gain far less than a job a second. */
#define SCORE_PER_JOB 1000

static void rank(struct top_k *top, struct top_queues *queues, uint64_t score,
                 const struct key *list, double growth)
{
    if (score == 0 || !top_k_admits(top, score))
        return;

    /* On a full top k it takes the memory of the one that it pushes off. */
    struct queue_depth *depth =
        top->count < TOP_K ? &queues->each[queues->count++] : top->entries[TOP_K - 1].item;
    top_k_add(top, score, depth);
    depth->length = list->record.length;
    depth->growth = growth;
    depth->database = (uint8_t)list->name.database;
    depth->name_size = MIN(list->name.bytes.size, sizeof(depth->name));
    memcpy(depth->name, list->name.bytes.data, depth->name_size);
}

static void add_list(struct keyspace_pass *pass, const struct key *list)
{
    struct keyspace_stats *found = &pass->found;
    uint64_t length = list->record.length;
    double growth = queue_growth_measure(&pass->growth, pass->place, length);
    found->lists++;
    found->jobs += length;
    found->longest_length = MAX(found->longest_length, length);
    rank(&pass->longest, &found->longest, length, list, growth);
    rank(&pass->growing, &found->growing, (uint64_t)(MAX(growth, 0) * SCORE_PER_JOB), list, growth);
}

static bool add_row(struct keyspace_pass *pass, const struct key *stream, bool has_groups,
                    const struct group *group)
{
    struct buffer *out = &pass->streams;
    uint64_t length = stream->record.length;
    if (pass->row_counts[has_groups] == (has_groups ? MAX_GROUPED_ROWS : MAX_PLAIN_ROWS) ||
        out->size >= MAX_STREAMS_SIZE)
        return false;
    pass->row_counts[has_groups]++;
    encode_u8(out, (uint8_t)stream->name.database);
    encode_bytes(out, stream->name.bytes);
    encode_u64(out, length);
    encode_u8(out, group != NULL);
    encode_bytes(out, group ? group->name : SLICE(""));
    encode_u64(out, group ? length - stream_rank_after(stream, group->last_id) : 0);
    encode_u64(out, group ? tree_count(group->pending) : 0);
    return true;
}

bool stream_stats_next(struct slice *rest, struct stream_stats *stats)
{
    struct decoder in = {.rest = *rest};
    stats->database = decode_u8(&in);
    stats->stream = decode_bytes(&in);
    stats->length = decode_u64(&in);
    stats->is_group = decode_u8(&in);
    stats->group = decode_bytes(&in);
    stats->lag = decode_u64(&in);
    stats->pending = decode_u64(&in);
    *rest = in.rest;
    return !in.failed;
}

static bool add_group(void *pass, const struct group *group)
{
    return add_row(pass, group->stream, true, group);
}

static void add_key(struct keyspace_pass *pass, const struct key *key)
{
    if (key->record.type == TYPE_LIST) {
        add_list(pass, key);
        return;
    }
    pass->found.streams++;
    pass->found.entries += key->record.length;
    if (add_row(pass, key, groups_count(key) > 0, NULL))
        groups_visit(key, add_group, pass);
}

/* It opens no key, since the keyspace's clock is not set yet. */
bool keyspace_pass_step(struct keyspace_pass *pass, struct keyspace *keyspace, uint64_t now_us)
{
    struct key key = {.keyspace = keyspace};
    struct buffer name = {0};
    size_t count = 0;
    if (!pass->has_started)
        queue_growth_start_pass(&pass->growth, now_us);
    pass->has_started = true;
    keyspace_close_keys(keyspace);
    for (; count < KEYS_PER_STEP && key_index_next_queue(keyspace->records, &pass->place);
         count++) {
        if (!keyspace_has_place(keyspace, pass->place) ||
            !key_record_next(keyspace->records, pass->place, &key.record, &name))
            continue;
        key.name = (struct key_name){key_place_database(pass->place), buffer_slice(&name)};
        add_key(pass, &key);
    }
    buffer_fini(&name);
    pass->is_complete = count < KEYS_PER_STEP;
    return pass->is_complete;
}

void keyspace_pass_reset(struct keyspace_pass *pass)
{
    buffer_fini(&pass->streams);
    if (!pass->is_complete)
        queue_growth_fini(&pass->growth);
    struct queue_growth growth = pass->growth;
    *pass = (struct keyspace_pass){.growth = growth};
}
