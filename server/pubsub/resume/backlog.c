#include "server/pubsub/resume/backlog.h"

#include "common/memory.h"

/* What a batch or a message takes besides its bytes, and a topic for having any. */
#define ITEM_COST 128
#define RING_COST 512
#define LEAST_TRIMMED 4
/* The work of one call. */
#define ADVANCE_SIZE (512 * KIB)
#define SWEEP_TOPICS 20000
#define MAX_GLOB_STEPS (BATCH_RESULT_MAX_GLOB_STEPS / 4)
#define STEPS_PER_MESSAGE 1024

struct kept_batch {
    uint64_t offset;
    uint64_t run_us;
    struct stamp stamp;
    struct blob *blob;
    struct slice records;
};

void backlog_init(struct backlog *backlog)
{
    backlog->needed_from = UINT64_MAX;
    backlog->batches = RING_OF(struct kept_batch);
    backlog->patterns = glob_index_new(backlog->options->key);
    for (size_t i = 0; i < COUNT_OF(backlog->by_size); i++)
        list_init(&backlog->by_size[i]);
    list_init(&backlog->sweep);
}

static void count_size(struct backlog *backlog, size_t added)
{
    backlog->size += added;
    stats_add(backlog->options->stats, STAT_RESUME_MEMORY, added);
}

static size_t cost_of(struct slice bytes)
{
    return bytes.size + bytes.size / 8 + ITEM_COST;
}

static void pop_batch(struct backlog *backlog)
{
    struct kept_batch *batch = ring_at(&backlog->batches, 0);
    backlog->batches_size -= cost_of(batch->records);
    count_size(backlog, -cost_of(batch->records));
    position_raise(&backlog->retired, batch->stamp);
    blob_unref(batch->blob);
    ring_pop(&backlog->batches);
}

void backlog_fini(struct backlog *backlog)
{
    while (backlog->batches.count > 0)
        pop_batch(backlog);
    CHECK(backlog->size == 0);
    ring_fini(&backlog->batches);
    position_unref(backlog->retired);
    glob_index_free(backlog->patterns);
}

static int highest_bit(size_t size)
{
    return size > 0 ? 63 - __builtin_clzll(size) : -1;
}

static void resize_topic(struct backlog *backlog, struct kept_topic *topic, size_t size)
{
    if (highest_bit(size) != highest_bit(topic->size)) {
        list_remove(&topic->size_link);
        if (size > 0)
            list_append(&backlog->by_size[highest_bit(size)], &topic->size_link);
    }
    count_size(backlog, size - topic->size);
    topic->size = size;
}

static void pop_message(struct backlog *backlog, struct kept_topic *topic, bool is_overflow)
{
    struct kept_message *message = ring_at(&topic->messages, 0);
    size_t size = topic->size - cost_of(message->bulks->bytes);
    if (is_overflow) {
        position_raise(&topic->lacking.position, message->stamp);
        topic->lacking.offset = kept_message_end(message);
    } else {
        position_set(&topic->lacking.position, NULL);
        topic->trimmed_to = kept_message_end(message);
    }
    topic->has_overflown = is_overflow;
    blob_unref(message->bulks);
    ring_pop(&topic->messages);
    if (topic->messages.count == 0) {
        ring_fini(&topic->messages);
        list_remove(&topic->sweep_link);
        size = 0;
    }
    resize_topic(backlog, topic, size);
}

static void trim(struct backlog *backlog, struct kept_topic *topic, uint64_t needed_from)
{
    const struct kept_message *oldest;
    while ((oldest = ring_at(&topic->messages, 0)) && kept_message_end(oldest) <= needed_from)
        pop_message(backlog, topic, false);
}

uint64_t backlog_hash(const struct backlog *backlog, struct topic_id id)
{
    return hash_bytes(backlog->options->key, id.name) + id.kind;
}

size_t backlog_topic_cost(struct topic_id id)
{
    size_t cost =
        sizeof(struct kept_topic) + id.name.size + id.name.size / 8 + 2 * sizeof(struct map_slot);
    return id.kind == TOPIC_PATTERN ? cost + glob_index_cost(id.name) : cost;
}

static struct map *table_of(struct backlog *backlog, uint64_t hash)
{
    return &backlog->topics[hash >> (64 - BACKLOG_TABLE_BITS)];
}

static struct map_slot *find_slot(struct backlog *backlog, struct topic_id id, uint64_t hash)
{
    struct map *table = table_of(backlog, hash);
    for (struct map_slot *slot = map_first(table, hash); slot; slot = map_next(table, slot))
        if (kept_topic_is(slot->value.pointer, id))
            return slot;
    return NULL;
}

struct kept_topic *backlog_find_or_add(struct backlog *backlog, struct topic_id id, uint64_t hash)
{
    struct map_slot *slot = find_slot(backlog, id, hash);
    if (slot)
        return slot->value.pointer;

    struct kept_topic *topic = memory_new(sizeof(*topic) + id.name.size);
    *topic = (struct kept_topic){
        .messages = RING_OF(struct kept_message),
        .lacking = {position_ref(backlog->retired), backlog_unfiled_from(backlog)},
        .hash = hash,
        .kind = id.kind,
        .name_size = (uint32_t)id.name.size};
    slice_copy(topic->name, id.name);
    list_init(&topic->subscriptions);
    list_init(&topic->size_link);
    list_init(&topic->sweep_link);
    map_add(table_of(backlog, hash), hash, (union map_value){.pointer = topic});
    if (id.kind == TOPIC_PATTERN) {
        glob_index_add(backlog->patterns, kept_topic_id(topic).name, topic);
        backlog->pattern_count++;
    }
    stats_add(backlog->options->stats, STAT_NAME_MEMORY, backlog_topic_cost(id));
    return topic;
}

void backlog_remove(struct backlog *backlog, struct kept_topic *topic)
{
    struct topic_id id = kept_topic_id(topic);
    trim(backlog, topic, UINT64_MAX);
    map_remove_pointer(table_of(backlog, topic->hash), topic->hash, topic);
    if (id.kind == TOPIC_PATTERN) {
        glob_index_remove(backlog->patterns, id.name, topic);
        backlog->pattern_count--;
    }
    stats_subtract(backlog->options->stats, STAT_NAME_MEMORY, backlog_topic_cost(id));
    position_unref(topic->lacking.position);
    free(topic);
}

/* From the largest topics, so that a flood costs no quiet subscriber its backlog. */
static void make_room(struct backlog *backlog)
{
    size_t limit = backlog->options->max_size;
    struct list *topics = &backlog->by_size[COUNT_OF(backlog->by_size) - 1];
    /* The batches are over their half only while the oldest is being filed. */
    while (backlog->size - backlog->batches_size > limit - MIN(backlog->batches_size, limit / 2)) {
        while (list_is_empty(topics))
            topics--;
        pop_message(backlog, CONTAINER_OF(topics->next, struct kept_topic, size_link), true);
    }
}

static void file_under(struct backlog *backlog, struct kept_topic *topic,
                       struct kept_message *message, struct slice bulks)
{
    if (!message->bulks)
        message->bulks = blob_copy(bulks);
    if (topic->size == 0)
        list_append(&backlog->sweep, &topic->sweep_link);
    *(struct kept_message *)ring_push(&topic->messages) = *message;
    blob_ref(message->bulks);
    resize_topic(backlog, topic, MAX(topic->size, RING_COST) + cost_of(bulks));

    /* Finding the need visits every subscription, so it is done after as many messages. */
    if (topic->messages.count >= topic->trim_at) {
        trim(backlog, topic, backlog->find_need(topic));
        topic->trim_at = topic->messages.count + MAX(topic->subscription_count, LEAST_TRIMMED);
    }
}

static void file_message(struct backlog *backlog, const struct record *record,
                         struct kept_message message, size_t *glob_steps)
{
    struct topic_id id = {record->kind, record->name};
    struct map_slot *slot = find_slot(backlog, id, backlog_hash(backlog, id));
    if (slot)
        file_under(backlog, slot->value.pointer, &message, record->bulks);

    if (id.kind == TOPIC_CHANNEL && backlog->pattern_count > 0 && *glob_steps <= MAX_GLOB_STEPS) {
        void *const *patterns;
        *glob_steps -= MIN(*glob_steps, STEPS_PER_MESSAGE);
        size_t count =
            glob_index_match(backlog->patterns, id.name, &patterns, glob_steps, MAX_GLOB_STEPS);
        for (size_t i = 0; i < count; i++)
            file_under(backlog, patterns[i], &message, record->bulks);
    }
    blob_unref(message.bulks);
}

static void file_batch(struct backlog *backlog, const struct kept_batch *batch)
{
    size_t glob_steps = 0;
    struct record record;
    for (struct slice rest = batch->records; record_next(&rest, &record);) {
        if (record.function != backlog->options->publish_function ||
            (record.kind != TOPIC_CHANNEL && record.kind != TOPIC_SHARD))
            continue;
        uint64_t offset = batch->offset + (uint64_t)(record.bulks.data - batch->records.data);
        file_message(backlog, &record, (struct kept_message){offset, batch->stamp, NULL},
                     &glob_steps);
        make_room(backlog);
    }
    if (glob_steps > MAX_GLOB_STEPS)
        backlog->patterns_whole_from = batch->offset + batch->records.size;
}

static bool is_needed(const struct backlog *backlog, const struct kept_batch *batch)
{
    return batch->offset + batch->records.size > backlog->needed_from;
}

/* Takes the work off `allowance`. */
static void retire_oldest(struct backlog *backlog, size_t *allowance)
{
    const struct kept_batch *batch = ring_at(&backlog->batches, 0);
    size_t work = ITEM_COST;
    if (is_needed(backlog, batch)) {
        file_batch(backlog, batch);
        work += batch->records.size;
    } else {
        backlog->whole_from = batch->offset + batch->records.size;
    }
    *allowance -= MIN(work, *allowance);
    pop_batch(backlog);
}

static bool is_oldest_due(const struct backlog *backlog, uint64_t now_us)
{
    const struct resume_options *options = backlog->options;
    const struct kept_batch *batch = ring_at(&backlog->batches, 0);
    /* By then a subscriber that keeps up has been said to be past it, even on a busy node. */
    uint64_t patience_us = options->overlap_us +
                           (batch && is_needed(backlog, batch) ? 24 : 6) * resume_tick_us(options);
    return batch && (backlog->needed_from == UINT64_MAX || batch->run_us + patience_us < now_us);
}

/* The need moves on a tick at a time. Freeing all of that at once would have the allocator return
 * it to the kernel, and the next batches fault it in again. */
static void drop_unneeded(struct backlog *backlog, size_t size)
{
    size_t kept_size = backlog->batches_size - MIN(size, backlog->batches_size);
    const struct kept_batch *oldest;
    for (size_t allowance = 0; backlog->batches_size > kept_size &&
                               (oldest = ring_at(&backlog->batches, 0)) &&
                               !is_needed(backlog, oldest);)
        retire_oldest(backlog, &allowance);
}

void backlog_add_batch(struct backlog *backlog, struct blob *blob, struct slice records,
                       struct stamp stamp, uint64_t now_us)
{
    uint64_t offset = backlog->head;
    backlog->head += records.size;
    if (backlog->needed_from == UINT64_MAX && backlog->batches.count == 0) {
        backlog->whole_from = backlog->head;
        return;
    }
    drop_unneeded(backlog, cost_of(records));
    *(struct kept_batch *)ring_push(&backlog->batches) =
        (struct kept_batch){offset, now_us, stamp, blob_ref(blob), records};
    backlog->batches_size += cost_of(records);
    count_size(backlog, cost_of(records));
    for (size_t allowance = 0; backlog->batches_size > backlog->options->max_size / 2;)
        retire_oldest(backlog, &allowance);
    make_room(backlog);
}

uint64_t backlog_unfiled_from(const struct backlog *backlog)
{
    const struct kept_batch *oldest = ring_at(&backlog->batches, 0);
    return oldest ? oldest->offset : backlog->head;
}

bool backlog_file_until(struct backlog *backlog, uint64_t end, size_t *allowance)
{
    while (backlog_unfiled_from(backlog) < MIN(end, backlog->head)) {
        if (*allowance == 0)
            return false;
        retire_oldest(backlog, allowance);
    }
    return true;
}

bool backlog_advance(struct backlog *backlog, uint64_t now_us)
{
    size_t allowance = ADVANCE_SIZE;
    while (allowance > 0 && is_oldest_due(backlog, now_us))
        retire_oldest(backlog, &allowance);
    return allowance == 0;
}

void backlog_sweep(struct backlog *backlog, struct position *here)
{
    struct list swept;
    list_init(&swept);
    struct list *link;
    for (size_t i = 0; i < SWEEP_TOPICS && (link = list_pop(&backlog->sweep)); i++) {
        list_append(&swept, link);
        trim(backlog, CONTAINER_OF(link, struct kept_topic, sweep_link), backlog->needed_from);
    }
    list_splice(&backlog->sweep, &swept);
    /* Drops the sources that have been forgotten. */
    position_set(&backlog->retired, position_min(backlog->retired, here));
}

unsigned backlog_check(const struct backlog *backlog, const struct kept_topic *topic,
                       struct mark start, uint64_t now_us)
{
    uint64_t offset = start.offset;
    if (offset < topic->lacking.offset &&
        !sources_agree_covered(backlog->sources, start.position, topic->lacking.position, now_us))
        return topic->has_overflown ? ANSWER_OVERFLOWN : ANSWER_INCOMPLETE;
    if (offset < topic->trimmed_to)
        return ANSWER_INCOMPLETE;
    bool is_unmatched = topic->kind == TOPIC_PATTERN && offset < backlog->patterns_whole_from;
    return offset < backlog->whole_from || is_unmatched ? ANSWER_INCOMPLETE : 0;
}

size_t kept_topic_seek(const struct kept_topic *topic, uint64_t offset)
{
    size_t low = 0;
    for (size_t high = topic->messages.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (kept_message_end(ring_at(&topic->messages, middle)) <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
