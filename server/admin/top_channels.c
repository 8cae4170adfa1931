#include "server/admin/top_channels.h"

#include "common/clock.h"

#define SLOTS_PER_TURN 8192
#define TABLES_PER_KIND ((size_t)1 << REGISTRY_TABLE_BITS)

static void clear(struct top_k *top)
{
    while (top->count > 0)
        blob_unref(top->entries[--top->count].item);
}

void top_channels_fini(struct top_channels *channels)
{
    clear(&channels->leaders);
    clear(&channels->contenders);
}

static void consider(struct top_channels *channels, size_t kind, const struct topic *topic)
{
    if (!top_k_admits(&channels->contenders, topic->count))
        return;
    struct buffer entry = {0};
    encode_u8(&entry, (uint8_t)kind);
    buffer_append(&entry, topic_name(topic));
    blob_unref(top_k_add(&channels->contenders, topic->count, blob_from_buffer(&entry)));
}

/* Returns true at the end. A table that changes between slices may hide a topic from this search,
 * or show it twice. */
static bool search_slice(struct top_channels *channels)
{
    size_t budget = SLOTS_PER_TURN;
    for (; channels->table < TOPIC_KINDS * TABLES_PER_KIND; channels->table++, channels->slot = 0) {
        size_t kind = channels->table / TABLES_PER_KIND;
        const struct map *map =
            &channels->pubsub->registry.tables[kind][channels->table % TABLES_PER_KIND];
        for (; map->slots && channels->slot <= map->mask; channels->slot++) {
            if (budget-- == 0)
                return false;
            if (map->slots[channels->slot].tag != 0)
                consider(channels, kind, map->slots[channels->slot].value.pointer);
        }
    }
    return true;
}

/* A worker that stops has no topics left, so this never posts to a closed mailbox. */
static void search(struct task *task)
{
    struct top_channels *channels = CONTAINER_OF(task, struct top_channels, task);
    uint64_t started_us = clock_now_us();
    channels->is_searching = !search_slice(channels);
    channels->cost_us += clock_now_us() - started_us;
    if (channels->is_searching) {
        mailbox_post(&channels->pubsub->clients->net.loop->mailbox, task, search);
        return;
    }
    clear(&channels->leaders);
    *channels = (struct top_channels){
        .pubsub = channels->pubsub,
        .leaders = channels->contenders,
        .rest_until_us = started_us + TOP_CHANNELS_REST_FACTOR * channels->cost_us,
    };
}

void top_channels_list(struct top_channels *channels, struct batch_result *result)
{
    if (!channels->is_searching && clock_now_us() >= channels->rest_until_us)
        search(&channels->task);
    for (size_t i = 0; i < channels->leaders.count; i++)
        batch_result_push_name(result, ((struct blob *)channels->leaders.entries[i].item)->bytes);
}
