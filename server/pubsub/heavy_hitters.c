#include "server/pubsub/heavy_hitters.h"

#define BUCKET_SIZE ((size_t)8)

static void clear(struct heavy_hitter *slot)
{
    buffer_fini(&slot->label);
    *slot = (struct heavy_hitter){0};
}

void heavy_hitters_fini(struct heavy_hitters *table)
{
    for (size_t i = 0; i < HEAVY_HITTERS_COUNT; i++)
        clear(&table->slots[i]);
}

struct heavy_hitter *heavy_hitters_add(struct heavy_hitters *table, uint64_t hash, uint64_t weight)
{
    struct heavy_hitter *bucket =
        &table->slots[hash % (HEAVY_HITTERS_COUNT / BUCKET_SIZE) * BUCKET_SIZE];
    struct heavy_hitter *lowest = bucket;
    for (struct heavy_hitter *slot = bucket; slot < bucket + BUCKET_SIZE; slot++) {
        if (slot->hash == hash) {
            slot->score += weight;
            return slot;
        }
        if (slot->score < lowest->score)
            lowest = slot;
    }
    lowest->label.size = 0;
    *lowest = (struct heavy_hitter){
        .hash = hash, .score = lowest->score + weight, .label = lowest->label};
    return lowest;
}

void heavy_hitters_rotate(struct heavy_hitters *table)
{
    for (struct heavy_hitter *slot = table->slots; slot < table->slots + HEAVY_HITTERS_COUNT;
         slot++) {
        if (slot->current.messages == 0)
            clear(slot);
        slot->previous = slot->current;
        slot->current = (struct volume){0};
        slot->score /= 2;
    }
}
