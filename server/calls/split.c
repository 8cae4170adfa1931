#include "server/calls/split.h"

#include "common/memory.h"

#define USUAL_RUNS 256
/* Only a transaction or a huge message makes a larger batch, whose copies would be large too. */
#define MAX_SPLIT_SIZE MIB

/* Consecutive records with one name. */
struct run {
    uint64_t workers; /* a bit for each that has an interest */
    struct slice records;
    uint32_t count;
};

static uint64_t find_workers(const struct splitter *splitter, struct slice name)
{
    uint64_t hash = hash_bytes(splitter->key, name);
    uint64_t workers = 0;
    for (size_t i = 0; i < splitter->count; i++)
        workers |= (uint64_t)interest_has(&splitter->interests[i], hash) << i;
    return workers;
}

static size_t take_worker(uint64_t *workers)
{
    size_t lowest = (size_t)__builtin_ctzll(*workers);
    *workers &= *workers - 1;
    return lowest;
}

/* Returns false if there is no record, or one that has to reach every worker. */
static bool find_runs(const struct splitter *splitter, const struct function_table *functions,
                      struct slice records, struct buffer *runs)
{
    struct run *run = NULL;
    struct record record;
    struct slice name = {0};
    buffer_reserve(runs, USUAL_RUNS * sizeof(*run));
    for (const char *start = records.data; record_next(&records, &record); start = records.data) {
        if (!(functions->entries[record.function].function.flags & FUNCTION_BY_NAME))
            return false;
        if (!run || !slice_equal(record.name, name)) {
            run = (struct run *)(void *)buffer_extend(runs, sizeof(*run));
            *run = (struct run){find_workers(splitter, record.name), {start, 0}, 0};
        }
        name = record.name;
        run->records.size += (size_t)(records.data - start);
        run->count++;
    }
    return run != NULL;
}

/* Returns the number of records. */
static size_t measure_shares(struct share *shares, const struct run *runs, size_t run_count)
{
    size_t record_count = 0;
    for (const struct run *run = runs; run < runs + run_count; run++) {
        record_count += run->count;
        for (uint64_t workers = run->workers; workers;) {
            struct share *share = &shares[take_worker(&workers)];
            share->records.size += run->records.size;
            share->count += run->count;
        }
    }
    return record_count;
}

static size_t room_for(const struct share *share)
{
    return share->is_whole
               ? 0
               : share->count * sizeof(uint32_t) + roundup(share->records.size, sizeof(uint32_t));
}

/* Its shares are empty, with room for as much as those `measured`. */
static struct split *allocate(const struct share *measured, size_t count)
{
    size_t size = sizeof(struct split) + count * sizeof(struct share);
    for (size_t i = 0; i < count; i++)
        size += room_for(&measured[i]);
    struct split *split = memory_new(size);
    split->size = size;
    uint32_t *room = (uint32_t *)&split->shares[count];
    for (size_t i = 0; i < count; room += room_for(&measured[i++]) / sizeof(*room))
        split->shares[i] = measured[i].is_whole
                               ? (struct share){.is_whole = true}
                               : (struct share){.version = measured[i].version,
                                                .records.data = (char *)(room + measured[i].count),
                                                .indexes = room};
    return split;
}

static void fill_shares(struct split *split, uint64_t partial, const struct run *runs,
                        size_t run_count)
{
    uint32_t first = 0;
    for (const struct run *run = runs; run < runs + run_count; first += run++->count) {
        for (uint64_t workers = run->workers & partial; workers;) {
            struct share *share = &split->shares[take_worker(&workers)];
            slice_copy((char *)share->records.data + share->records.size, run->records);
            share->records.size += run->records.size;
            for (uint32_t i = 0; i < run->count; i++)
                share->indexes[share->count++] = first + i;
        }
    }
}

static struct split *deal(struct share *shares, size_t count, struct slice records,
                          const struct buffer *found)
{
    const struct run *runs = (const struct run *)(const void *)found->data;
    size_t run_count = found->size / sizeof(*runs);
    size_t record_count = measure_shares(shares, runs, run_count);
    uint64_t partial = 0;
    for (size_t i = 0; i < count; i++) {
        shares[i].is_whole |= shares[i].records.size > records.size / 2;
        partial |= (uint64_t)!shares[i].is_whole << i;
    }
    struct split *split = allocate(shares, count);
    split->record_count = record_count;
    fill_shares(split, partial, runs, run_count);
    return split;
}

struct split *split_new(const struct splitter *splitter, const struct function_table *functions,
                        struct slice records)
{
    struct share shares[SPLIT_MAX_WORKERS];
    bool is_any_partial = false;
    for (size_t i = 0; i < splitter->count; i++) {
        shares[i] = (struct share){.version = splitter->interests[i].version};
        shares[i].is_whole = splitter->interests[i].has_all;
        is_any_partial |= !shares[i].is_whole;
    }
    if (!is_any_partial || records.size > MAX_SPLIT_SIZE)
        return NULL;
    struct buffer runs = {0};
    struct split *split = find_runs(splitter, functions, records, &runs)
                              ? deal(shares, splitter->count, records, &runs)
                              : NULL;
    buffer_fini(&runs);
    return split;
}
