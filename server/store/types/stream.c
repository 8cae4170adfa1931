#include "server/store/types/stream.h"

#include "server/resp/reply.h"
#include "server/store/types/group.h"

#define ENTRIES_ROOT 0

static struct tree entries_of(const struct key *key)
{
    return tree_of(key, ENTRIES_ROOT);
}

struct stream_state stream_state(const struct key *key)
{
    struct decoder in = {.rest = {key->record.state, key->record.state_size}};
    struct stream_state state;
    state.last_id = stream_id_decode(&in);
    state.max_deleted_id = stream_id_decode(&in);
    state.added_count = decode_u64(&in);
    return state;
}

void stream_set_state(struct key *key, struct stream_state state)
{
    struct stream_id_key id;
    char *at = slice_copy(key->record.state, stream_id_encode(state.last_id, &id));
    at = slice_copy(at, stream_id_encode(state.max_deleted_id, &id));
    at = put_integer(at, state.added_count, sizeof(uint64_t));
    key->record.state_size = (size_t)(at - key->record.state);
    key_mark(key);
}

uint64_t stream_rank(const struct key *key, struct stream_id id)
{
    if (stream_id_less(stream_state(key).last_id, id))
        return key->record.length;
    return tree_rank(entries_of(key), stream_id_encode(id, &(struct stream_id_key){0}));
}

uint64_t stream_rank_after(const struct key *key, struct stream_id id)
{
    return stream_id_increment(&id) ? stream_rank(key, id) : key->record.length;
}

struct walk {
    stream_visitor *visit;
    void *context;
};

static bool on_entry(void *context, struct slice key, struct slice value)
{
    const struct walk *walk = context;
    return walk->visit(walk->context, stream_id_decode(&(struct decoder){.rest = key}), value);
}

void stream_visit(const struct key *key, struct span span, stream_visitor *visit, void *context)
{
    tree_visit(entries_of(key), span, on_entry, &(struct walk){visit, context});
}

static bool note_id(void *noted, struct stream_id id, struct slice fields UNUSED)
{
    *(struct stream_id *)noted = id;
    return false;
}

struct stream_id stream_id_at(const struct key *key, uint64_t rank)
{
    struct stream_id id = STREAM_ID_MIN;
    stream_visit(key, (struct span){rank, 1, false}, note_id, &id);
    return id;
}

bool stream_get(const struct key *key, struct stream_id id, struct slice *fields)
{
    return tree_get(entries_of(key), stream_id_encode(id, &(struct stream_id_key){0}), fields);
}

void stream_add(struct key *key, struct stream_id id, const struct slice *words, size_t count)
{
    struct reply fields = {&key->keyspace->item, RESP2};
    fields.out->size = 0;
    reply_array(fields, count);
    for (size_t i = 0; i < count; i++)
        reply_bulk(fields, words[i]);
    tree_put(entries_of(key), stream_id_encode(id, &(struct stream_id_key){0}),
             buffer_slice(fields.out));

    struct stream_state state = stream_state(key);
    state.last_id = id;
    state.added_count++;
    stream_set_state(key, state);
    key->record.length++;
    key_touch(key);
    key_signal(key);
}

bool stream_remove(struct key *key, struct stream_id id)
{
    if (!tree_remove(entries_of(key), stream_id_encode(id, &(struct stream_id_key){0})))
        return false;
    struct stream_state state = stream_state(key);
    if (stream_id_less(state.max_deleted_id, id))
        state.max_deleted_id = id;
    stream_set_state(key, state);
    key->record.length--;
    key_touch(key);
    return true;
}

void stream_trim(struct key *key, uint64_t count)
{
    if (count == 0)
        return;
    tree_remove_span(entries_of(key), (struct span){0, count, false},
                     &(struct disposal){.type = TYPE_STREAM});
    key->record.length -= count;
    key_touch(key);
}

static void destroy(struct keyspace *keyspace, const struct key_record *record)
{
    tree_destroy((struct tree){keyspace, record_key_at(record->id, ENTRIES_ROOT)}, TYPE_STREAM, 0);
    groups_destroy(keyspace, record->id);
}

static uint64_t measure(struct key *key)
{
    return tree_measure(entries_of(key));
}

const struct key_methods stream_methods = {"stream", destroy, groups_reclaim, measure, NULL, NULL};
