#include "server/admin/ranking.h"

#include "common/clock.h"
#include "server/worker.h"

#define SLOTS_PER_TURN 8192
#define TABLES_PER_KIND ((size_t)1 << REGISTRY_TABLE_BITS)

static void clear(struct top_k *top)
{
    while (top->count > 0)
        blob_unref(top->entries[--top->count].item);
}

void ranking_fini(struct ranking *ranking)
{
    clear(&ranking->leaders);
    clear(&ranking->contenders);
}

static void consider(struct ranking *ranking, size_t kind, const struct topic *topic)
{
    if (!top_k_admits(&ranking->contenders, topic->count))
        return;
    struct buffer entry = {0};
    encode_u8(&entry, (uint8_t)kind);
    buffer_append(&entry, topic_name(topic));
    blob_unref(top_k_add(&ranking->contenders, topic->count, blob_from_buffer(&entry)));
}

/* Returns true at the end. A table that changes between slices may hide a topic from this search,
 * or show it twice. */
static bool search_slice(struct ranking *ranking)
{
    size_t budget = SLOTS_PER_TURN;
    for (; ranking->table < TOPIC_KINDS * TABLES_PER_KIND; ranking->table++, ranking->slot = 0) {
        size_t kind = ranking->table / TABLES_PER_KIND;
        const struct map *map =
            &ranking->worker->registry.tables[kind][ranking->table % TABLES_PER_KIND];
        for (; map->slots && ranking->slot <= map->mask; ranking->slot++) {
            if (budget-- == 0)
                return false;
            if (map->slots[ranking->slot].tag != 0)
                consider(ranking, kind, map->slots[ranking->slot].value.pointer);
        }
    }
    return true;
}

/* A worker that stops has no topics left, so this never posts to a closed mailbox. */
static void search(struct task *task)
{
    struct ranking *ranking = CONTAINER_OF(task, struct ranking, task);
    uint64_t started_us = clock_now_us();
    ranking->is_searching = !search_slice(ranking);
    ranking->cost_us += clock_now_us() - started_us;
    if (ranking->is_searching) {
        mailbox_post(&ranking->worker->mailbox, task, search);
        return;
    }
    clear(&ranking->leaders);
    *ranking = (struct ranking){
        .worker = ranking->worker,
        .leaders = ranking->contenders,
        .rest_until_us = started_us + RANKING_REST_FACTOR * ranking->cost_us,
    };
}

void ranking_list(struct ranking *ranking, struct tally *tally)
{
    if (!ranking->is_searching && clock_now_us() >= ranking->rest_until_us)
        search(&ranking->task);
    for (size_t i = 0; i < ranking->leaders.count; i++)
        tally_push_name(tally, ((struct blob *)ranking->leaders.entries[i].item)->bytes);
}
