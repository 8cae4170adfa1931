/* A stream's entries. Its consumer groups are in group.h.
 *
 *     state          the last id, the greatest id that XDEL took, u64 how many were ever added
 *     root 0  key    an entry's id
 *             value  its fields and values, as an array of RESP's bulk strings
 *
 * Each function takes a key that is a stream or, if it only reads, does not exist. */
#pragma once

#include "server/store/types/stream_id.h"
#include "server/store/types/tree.h"

extern const struct key_methods stream_methods;

struct stream_state {
    struct stream_id last_id;
    struct stream_id max_deleted_id;
    uint64_t added_count;
};

struct stream_state stream_state(const struct key *key);

/* WATCH does not notice. */
void stream_set_state(struct key *key, struct stream_state state);

/* As a tree_visitor. The fields are a whole reply. */
typedef bool stream_visitor(void *context, struct stream_id id, struct slice fields);

/* How many entries have a lesser id, and how many have no greater one. */
uint64_t stream_rank(const struct key *key, struct stream_id id);
uint64_t stream_rank_after(const struct key *key, struct stream_id id);

void stream_visit(const struct key *key, struct span span, stream_visitor *visit, void *context);

/* The id of the entry with that rank, or 0-0. */
struct stream_id stream_id_at(const struct key *key, uint64_t rank);

/* As tree_get(). */
bool stream_get(const struct key *key, struct stream_id id, struct slice *fields);

/* `id` must be above the last. */
void stream_add(struct key *key, struct stream_id id, const struct slice *words, size_t count);

bool stream_remove(struct key *key, struct stream_id id);

/* Removes the oldest `count`, in as little time whatever their number. */
void stream_trim(struct key *key, uint64_t count);
