/* Redis's lists, on disk. An empty list does not exist. Indexes are Redis's too: a negative one
 * counts from the right, a range includes both its ends, and what lies outside the list is ignored.
 *
 * Operations run between lists_begin() and lists_commit(), on one thread. Their results count only
 * if the commit succeeds: after a fault of the disk they may be wrong, and the commit then fails.
 * Refusals for lack of room aside, results depend on nothing but the operations so far. */
#pragma once

#include "common/buffer.h"
#include "common/hash.h"

#define LISTS_DATABASE_COUNT 16
#define LISTS_MAX_NAME_SIZE (4 * KIB)
#define LISTS_MAX_VALUE_SIZE (512 * MIB)

struct lists;

/* Callers keep names and values within the limits above. */
struct list_name {
    unsigned database;
    struct slice bytes;
};

static inline uint64_t list_name_hash(const struct hash_key *key, struct list_name name)
{
    return hash_bytes(key, name.bytes) + name.database;
}

static inline bool list_name_equal(struct list_name a, struct list_name b)
{
    return a.database == b.database && slice_equal(a.bytes, b.bytes);
}

enum list_end {
    LIST_LEFT,
    LIST_RIGHT,
};

/* `bytes` is valid during the call, which must not use the lists. */
typedef void lists_visitor(void *context, struct slice bytes);

/* As store_open(). `max_size` may be below what the store holds. */
int lists_open(struct lists **lists, const char *directory, size_t max_size, struct buffer *error);

/* Discards a transaction that is still open. Accepts NULL. */
void lists_close(struct lists *lists);

void lists_begin(struct lists *lists);

/* As store_commit(). If nothing changed it writes nothing, unless room is short. */
int lists_commit(struct lists *lists);

/* As store_needs_checkpoint() and store_checkpoint(). */
bool lists_need_checkpoint(const struct lists *lists);
int lists_checkpoint(struct lists *lists);

/* Ask between commands. True if the disk is so full that more might make the commit fail. */
bool lists_should_commit(struct lists *lists);

/* The bytes that count against `max_size`, as of the last checkpoint. */
size_t lists_size(const struct lists *lists);

/* The room to ask for, for a value or a name of `size` bytes. */
size_t lists_cost(size_t size);

/* Whether pushes may follow whose values and names have costs that add up to `cost`. Returns
 * -EDQUOT if the store is full, or -ENOSPC if the disk is. What a transaction takes out makes room
 * once it is committed and needs no checkpoint. */
int lists_check_room(struct lists *lists, size_t cost);

/* Returns the new length. It is never refused, so that a job can always be put back: for a new job,
 * ask lists_check_room() first. */
uint64_t lists_push(struct lists *lists, struct list_name name, enum list_end end,
                    struct slice value);

/* Returns false if there is no such list. `value` is valid until the next call on the lists, and
 * may be passed to that call if it is lists_push(). */
bool lists_pop(struct lists *lists, struct list_name name, enum list_end end, struct slice *value);

/* A pop and a push that need no room for the value. Returns -ENOENT if there is no source, or
 * -ENOSPC, with nothing moved, if the disk is full and half the headroom has gone too. */
int lists_move(struct lists *lists, struct list_name source, enum list_end from,
               struct list_name destination, enum list_end to, struct slice *value);

uint64_t lists_length(struct lists *lists, struct list_name name);

/* The number of values that lists_range() would visit. */
uint64_t lists_range_length(struct lists *lists, struct list_name name, int64_t start,
                            int64_t stop);

/* Visits values from left to right. The time to reach the first grows with its distance from the
 * nearer end. */
void lists_range(struct lists *lists, struct list_name name, int64_t start, int64_t stop,
                 lists_visitor *visit, void *context);

/* Removes the first `count` values equal to `value`, the last -`count`, or at 0 all. Returns their
 * number, or -ENOSPC, with nothing removed, if they are spread over more pages than a full disk has
 * room to rewrite. Removing one value is never refused. */
int64_t lists_remove(struct lists *lists, struct list_name name, int64_t count, struct slice value);

/* Keeps only the range, in a time that grows with what is dropped. */
void lists_trim(struct lists *lists, struct list_name name, int64_t start, int64_t stop);

/* Returns whether the list existed. */
bool lists_delete(struct lists *lists, struct list_name name);

/* Visits about `count` names from `cursor` on, and returns the cursor to go on from. A scan starts
 * and ends at 0, and visits once each list that exists throughout. Cursors are below 2^48. */
uint64_t lists_scan(struct lists *lists, unsigned database, uint64_t cursor, size_t count,
                    lists_visitor *visit, void *context);

static inline enum list_end list_end_opposite(enum list_end end)
{
    return end == LIST_LEFT ? LIST_RIGHT : LIST_LEFT;
}
