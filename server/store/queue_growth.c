#include "server/store/queue_growth.h"

#include "common/memory.h"

struct queue_length {
    struct record_key place;
    uint64_t length;
};

void queue_growth_fini(struct queue_growth *growth)
{
    free(growth->older.each);
    free(growth->newer.each);
    free(growth->next.each);
    *growth = (struct queue_growth){0};
}

void queue_growth_start_pass(struct queue_growth *growth, uint64_t now_us)
{
    if (growth->next.time_us != 0) {
        free(growth->older.each);
        growth->older = growth->newer;
        growth->newer = growth->next;
        growth->next = (struct queue_lengths){0};
    }
    if (growth->newer.time_us == 0 || now_us >= growth->newer.time_us + QUEUE_GROWTH_PERIOD_US)
        growth->next.time_us = now_us;
    growth->pass_us = now_us;
}

static void note(struct queue_lengths *lengths, struct queue_length list)
{
    if (lengths->time_us == 0 || lengths->count == QUEUE_GROWTH_MAX_LISTS)
        return;
    lengths->each =
        memory_grow(lengths->each, &lengths->capacity, lengths->count + 1, sizeof(list));
    lengths->each[lengths->count++] = list;
}

static int compare_places(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct record_key));
}

double queue_growth_measure(struct queue_growth *growth, struct record_key place, uint64_t length)
{
    note(&growth->next, (struct queue_length){place, length});
    const struct queue_lengths *then = growth->older.time_us != 0 ? &growth->older : &growth->newer;
    if (then->time_us == 0 || then->time_us == growth->pass_us ||
        (then->count == QUEUE_GROWTH_MAX_LISTS &&
         compare_places(&place, &then->each[then->count - 1]) > 0))
        return 0;
    const struct queue_length *earlier =
        then->count > 0 ? bsearch(&place, then->each, then->count, sizeof(*earlier), compare_places)
                        : NULL;
    return ((double)length - (double)(earlier ? earlier->length : 0)) * SECOND_US /
           (double)(growth->pass_us - then->time_us);
}
