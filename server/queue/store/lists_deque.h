/* One list while a transaction works on it. Its length and the chunks at its ends are held in
 * memory, so that most pushes and pops do not reach the store. */
#pragma once

#include "server/queue/store/lists_chunk.h"
#include "server/queue/store/lists_names.h"

struct deque {
    struct store *store;
    struct list_name name;
    struct list_header header;
    bool changed;
    struct chunk *ends[2]; /* by enum list_end; NULL until needed; may be one chunk; never empty */
    char name_bytes[];
};

/* The list need not exist. */
struct deque *deque_new(struct store *store, struct list_name name);

/* Drops what has not been saved. */
void deque_free(struct deque *deque);

/* Brings the list's chunks in the store up to date, and forgets them. */
void deque_save_ends(struct deque *deque);

/* The same, and the header too. */
void deque_save(struct deque *deque);

/* Notes that the header must be saved, and accounts for the pages that a change rewrites. */
void deque_touch(struct deque *deque);

void deque_push(struct deque *deque, enum list_end end, struct slice item);

/* Moves an item into `item`, replacing its contents. Returns false if there is none. */
bool deque_pop(struct deque *deque, enum list_end end, struct buffer *item);
