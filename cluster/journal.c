#include "cluster/journal.h"

#include "common/codec.h"

/* An entry in a ring that may be half empty, a blob, and the allocator's rounding. */
#define ENTRY_OVERHEAD_BYTES 96

void journal_init(struct journal *journal)
{
    *journal = (struct journal){.entries = RING_OF(struct journal_entry)};
}

void journal_fini(struct journal *journal)
{
    while (journal_oldest(journal))
        journal_drop_oldest(journal);
    ring_fini(&journal->entries);
}

void journal_append(struct journal *journal, uint64_t tag, struct blob *body)
{
    CHECK(body->bytes.size <= UINT32_MAX);
    journal->head += JOURNAL_HEADER_SIZE + body->bytes.size;
    struct journal_entry *entry = ring_push(&journal->entries);
    *entry = (struct journal_entry){.end = journal->head, .tag = tag, .body = blob_ref(body)};
}

static size_t index_at(const struct journal *journal, uint64_t position)
{
    size_t low = 0;
    size_t high = journal->entries.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        const struct journal_entry *entry = ring_at(&journal->entries, middle);
        if (entry->end <= position)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const struct journal_entry *journal_find(const struct journal *journal, uint64_t position)
{
    return position < journal->floor ? NULL
                                     : ring_at(&journal->entries, index_at(journal, position));
}

/* Appends what lies between `from` and `to` of `bytes`, which end at position `end`. */
static void append_overlap(struct buffer *out, struct slice bytes, uint64_t end, uint64_t from,
                           uint64_t to)
{
    uint64_t start = end - bytes.size;
    from = MAX(from, start);
    to = MIN(to, end);
    if (from < to)
        buffer_append(out, (struct slice){bytes.data + (from - start), to - from});
}

void journal_read(const struct journal *journal, uint64_t from, uint64_t to, struct buffer *out)
{
    CHECK(journal->floor <= from && from <= to && to <= journal->head);
    for (size_t i = index_at(journal, from); from < to; i++) {
        const struct journal_entry *entry = ring_at(&journal->entries, i);
        struct slice body = entry->body->bytes;
        char space[JOURNAL_HEADER_SIZE];
        struct buffer header = {.data = space, .capacity = sizeof(space)};
        encode_u64(&header, entry->tag);
        encode_u32(&header, (uint32_t)body.size);

        append_overlap(out, buffer_slice(&header), entry->end - body.size, from, to);
        append_overlap(out, body, entry->end, from, to);
        from = entry->end;
    }
}

const struct journal_entry *journal_oldest(const struct journal *journal)
{
    return ring_at(&journal->entries, 0);
}

void journal_drop_oldest(struct journal *journal)
{
    const struct journal_entry *oldest = journal_oldest(journal);
    CHECK(oldest);
    journal->floor = oldest->end;
    journal->floor_tag = oldest->tag;
    blob_unref(oldest->body);
    ring_pop(&journal->entries);
}

size_t journal_count_after(const struct journal *journal, uint64_t position)
{
    return journal->entries.count - index_at(journal, position);
}

size_t journal_memory_after(const struct journal *journal, uint64_t position)
{
    return journal->head - MAX(position, journal->floor) +
           journal_count_after(journal, position) * ENTRY_OVERHEAD_BYTES;
}

size_t journal_memory(const struct journal *journal)
{
    return journal->head - journal->floor + journal->entries.count * ENTRY_OVERHEAD_BYTES;
}
