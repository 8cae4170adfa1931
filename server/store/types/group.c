#include "server/store/types/group.h"

#define GROUPS_ROOT 1
/* A consumer that polls an empty stream causes no more writes than this. */
#define SEEN_PRECISION_MS 50

enum garbage_part {
    PART_PLAIN,
    PART_CONSUMERS,
    PART_GROUPS,
};

static struct tree beside(struct tree tree, uint64_t root)
{
    return (struct tree){tree.keyspace, record_key_at(tree.root, root)};
}

static struct tree new_beside(struct tree tree)
{
    return beside(tree, keyspace_new_number(tree.keyspace));
}

static char *put_u64(char *at, uint64_t value)
{
    return put_integer(at, value, sizeof(value));
}

static struct tree groups_of(const struct key *stream)
{
    return tree_of(stream, GROUPS_ROOT);
}

static struct group decode_group(struct tree groups, struct slice name, struct slice value)
{
    struct decoder in = {.rest = value};
    struct group group = {.name = name};
    group.pending = beside(groups, decode_u64(&in));
    group.consumers = beside(groups, decode_u64(&in));
    group.last_id = stream_id_decode(&in);
    group.read_count = (int64_t)decode_u64(&in);
    return group;
}

static struct consumer decode_consumer(struct tree consumers, struct slice name, struct slice value)
{
    struct decoder in = {.rest = value};
    struct consumer consumer = {.name = name};
    consumer.pending = beside(consumers, decode_u64(&in));
    consumer.seen_ms = (int64_t)decode_u64(&in);
    consumer.active_ms = (int64_t)decode_u64(&in);
    return consumer;
}

uint64_t groups_count(const struct key *stream)
{
    return tree_count(groups_of(stream));
}

struct walk {
    struct tree tree;
    const struct key *stream;
    group_visitor *visit_group;
    consumer_visitor *visit_consumer;
    void *context;
};

static bool on_group(void *context, struct slice name, struct slice value)
{
    const struct walk *walk = context;
    struct group group = decode_group(walk->tree, name, value);
    group.stream = walk->stream;
    return walk->visit_group(walk->context, &group);
}

static bool on_consumer(void *context, struct slice name, struct slice value)
{
    const struct walk *walk = context;
    struct consumer consumer = decode_consumer(walk->tree, name, value);
    return walk->visit_consumer(walk->context, &consumer);
}

void groups_visit(const struct key *stream, group_visitor *visit, void *context)
{
    struct walk walk = {groups_of(stream), stream, visit, NULL, context};
    tree_visit(walk.tree, SPAN_ALL, on_group, &walk);
}

void consumers_visit(const struct group *group, consumer_visitor *visit, void *context)
{
    struct walk walk = {group->consumers, group->stream, NULL, visit, context};
    tree_visit(walk.tree, SPAN_ALL, on_consumer, &walk);
}

void groups_destroy(struct keyspace *keyspace, struct record_key id)
{
    tree_destroy((struct tree){keyspace, record_key_at(id, GROUPS_ROOT)}, TYPE_STREAM, PART_GROUPS);
}

static bool destroy_group_trees(void *context UNUSED, const struct group *group)
{
    tree_destroy(group->pending, TYPE_STREAM, PART_PLAIN);
    tree_destroy(group->consumers, TYPE_STREAM, PART_CONSUMERS);
    return true;
}

static bool destroy_consumer_tree(void *context UNUSED, const struct consumer *consumer)
{
    tree_destroy(consumer->pending, TYPE_STREAM, PART_PLAIN);
    return true;
}

bool groups_reclaim(struct keyspace *keyspace, struct garbage garbage, uint64_t work)
{
    struct walk walk = {
        {keyspace, garbage.key}, NULL, destroy_group_trees, destroy_consumer_tree, NULL};
    return tree_reclaim(keyspace, garbage, work,
                        garbage.part == PART_GROUPS      ? on_group
                        : garbage.part == PART_CONSUMERS ? on_consumer
                                                         : NULL,
                        &walk);
}

bool group_find(const struct key *stream, struct slice name, struct group *group)
{
    struct slice value;
    if (!tree_get(groups_of(stream), name, &value))
        return false;
    *group = decode_group(groups_of(stream), name, value);
    group->stream = stream;
    return true;
}

struct group group_new(const struct key *stream, struct slice name)
{
    struct group group = {stream, name, .pending = new_beside(groups_of(stream))};
    group.consumers = new_beside(groups_of(stream));
    return group;
}

void group_save(const struct group *group)
{
    char value[3 * sizeof(uint64_t) + sizeof(struct stream_id_key)];
    char *at = put_u64(value, record_key_number(&group->pending.root));
    at = put_u64(at, record_key_number(&group->consumers.root));
    at = slice_copy(at, stream_id_encode(group->last_id, &(struct stream_id_key){0}));
    put_u64(at, (uint64_t)group->read_count);
    tree_put(groups_of(group->stream), group->name, (struct slice){value, sizeof(value)});
}

void group_destroy(const struct group *group)
{
    tree_remove(groups_of(group->stream), group->name);
    destroy_group_trees(NULL, group);
}

bool consumer_find(const struct group *group, struct slice name, struct consumer *consumer)
{
    struct slice value;
    if (!tree_get(group->consumers, name, &value))
        return false;
    *consumer = decode_consumer(group->consumers, name, value);
    return true;
}

static void save_as_seen(const struct group *group, struct consumer *consumer)
{
    char value[3 * sizeof(uint64_t)];
    consumer->seen_ms = group->consumers.keyspace->now_ms;
    char *at = put_u64(value, record_key_number(&consumer->pending.root));
    put_u64(put_u64(at, (uint64_t)consumer->seen_ms), (uint64_t)consumer->active_ms);
    tree_put(group->consumers, consumer->name, (struct slice){value, sizeof(value)});
}

struct consumer consumer_open(const struct group *group, struct slice name)
{
    struct consumer consumer;
    if (!consumer_find(group, name, &consumer))
        consumer = (struct consumer){name, new_beside(group->consumers), 0, GROUP_UNKNOWN};
    else if (consumer.seen_ms + SEEN_PRECISION_MS > group->consumers.keyspace->now_ms)
        return consumer;
    save_as_seen(group, &consumer);
    return consumer;
}

void consumer_activate(const struct group *group, struct consumer *consumer)
{
    consumer->active_ms = group->consumers.keyspace->now_ms;
    save_as_seen(group, consumer);
}

static bool remove_from_group(void *group, struct slice id, struct slice value UNUSED)
{
    tree_remove(((const struct group *)group)->pending, id);
    return true;
}

void consumer_destroy(const struct group *group, const struct consumer *consumer)
{
    tree_visit(consumer->pending, SPAN_ALL, remove_from_group, (void *)group);
    tree_remove(group->consumers, consumer->name);
    destroy_consumer_tree(NULL, consumer);
}

bool pending_find(const struct group *group, struct stream_id id, struct pending_entry *entry)
{
    struct decoder in = {0};
    if (!tree_get(group->pending, stream_id_encode(id, &(struct stream_id_key){0}), &in.rest))
        return false;
    entry->id = id;
    entry->delivered_ms = (int64_t)decode_u64(&in);
    entry->delivery_count = (int64_t)decode_u64(&in);
    entry->owner_size = MIN(in.rest.size, sizeof(entry->owner));
    memcpy(entry->owner, in.rest.data, entry->owner_size);
    return true;
}

static bool note_id(void *noted, struct slice key, struct slice value UNUSED)
{
    *(struct stream_id *)noted = stream_id_decode(&(struct decoder){.rest = key});
    return false;
}

struct stream_id pending_id_at(struct tree pending, uint64_t rank)
{
    struct stream_id id = STREAM_ID_MIN;
    tree_visit(pending, (struct span){rank, 1, false}, note_id, &id);
    return id;
}

/* No entry has the id 0-0. */
bool pending_seek(const struct group *group, struct tree pending, struct stream_id id,
                  struct pending_entry *entry)
{
    uint64_t rank = tree_rank(pending, stream_id_encode(id, &(struct stream_id_key){0}));
    return pending_find(group, pending_id_at(pending, rank), entry);
}

/* Takes it from its consumer, and returns whether it had one. */
static bool disown(const struct group *group, struct stream_id id)
{
    struct pending_entry entry;
    struct consumer owner;
    return pending_find(group, id, &entry) && consumer_find(group, pending_owner(&entry), &owner) &&
           tree_remove(owner.pending, stream_id_encode(id, &(struct stream_id_key){0}));
}

void pending_put(const struct group *group, const struct consumer *consumer,
                 const struct pending_entry *entry)
{
    struct stream_id_key bytes;
    struct slice id = stream_id_encode(entry->id, &bytes);
    struct buffer *value = &group->pending.keyspace->item;
    disown(group, entry->id);
    value->size = 0;
    encode_u64(value, (uint64_t)entry->delivered_ms);
    encode_u64(value, (uint64_t)entry->delivery_count);
    buffer_append(value, consumer->name);
    tree_put(group->pending, id, buffer_slice(value));
    tree_put(consumer->pending, id, SLICE(""));
}

bool pending_remove(const struct group *group, struct stream_id id)
{
    return disown(group, id) &&
           tree_remove(group->pending, stream_id_encode(id, &(struct stream_id_key){0}));
}
