/* The sending end of a stream of messages, kept so that any part can be sent again.
 *
 * The stream is each message's header (a tag and a size) and then its body, back to back. A
 * position counts bytes from its start, so frames can cut it anywhere: many small messages share a
 * frame and a large one spans several. assembler.h is the receiving end. */
#pragma once

#include "common/blob.h"
#include "common/ring.h"

#define JOURNAL_HEADER_SIZE (sizeof(uint64_t) + sizeof(uint32_t))

struct journal_entry {
    uint64_t end;
    uint64_t tag;
    struct blob *body;
};

struct journal {
    struct ring entries;
    uint64_t floor;     /* where the oldest message that is still kept begins */
    uint64_t floor_tag; /* of the message before that */
    uint64_t head;      /* where the next message will begin */
};

void journal_init(struct journal *journal);
void journal_fini(struct journal *journal);

/* Takes a reference to `body`. */
void journal_append(struct journal *journal, uint64_t tag, struct blob *body);

/* Appends the bytes between two positions, both from `floor` to `head`, to `out`. */
void journal_read(const struct journal *journal, uint64_t from, uint64_t to, struct buffer *out);

/* The message that the byte at `position` belongs to, or NULL if it is not kept. */
const struct journal_entry *journal_find(const struct journal *journal, uint64_t position);

/* NULL if there is none. */
const struct journal_entry *journal_oldest(const struct journal *journal);
void journal_drop_oldest(struct journal *journal);

/* How many of the messages kept end after `position`. */
size_t journal_count_after(const struct journal *journal, uint64_t position);

/* The memory held, bookkeeping included: in all, and for what comes after `position`. */
size_t journal_memory(const struct journal *journal);
size_t journal_memory_after(const struct journal *journal, uint64_t position);
