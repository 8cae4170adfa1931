/* A stream's consumer groups, their consumers, and the entries that those have yet to acknowledge.
 * All are trees under the stream's id. WATCH notices no change to them.
 *
 *     groups (root 1)    key    the name
 *                        value  u64 root of its pending entries, u64 root of its consumers, the id
 *                               last delivered, u64 entries read
 *     consumers          key    the name
 *                        value  u64 root of its own pending entries, u64 seen, u64 active
 *     a group's pending  key    the entry's id
 *                        value  u64 when it was last delivered, u64 how often, the consumer's name
 *     a consumer's       key    the entry's id
 *
 * Names are only borrowed. Times are milliseconds since 1970. */
#pragma once

#include "server/store/types/stream_id.h"
#include "server/store/types/tree.h"

#define GROUP_MAX_NAME_SIZE (4 * KIB)
/* For a count or a time. */
#define GROUP_UNKNOWN INT64_C(-1)

struct group {
    const struct key *stream;
    struct slice name;
    struct tree pending;
    struct tree consumers;
    struct stream_id last_id;
    int64_t read_count;
};

struct consumer {
    struct slice name;
    struct tree pending;
    int64_t seen_ms;   /* when it last asked */
    int64_t active_ms; /* and last got something */
};

struct pending_entry {
    struct stream_id id;
    int64_t delivered_ms;
    int64_t delivery_count;
    size_t owner_size;
    char owner[GROUP_MAX_NAME_SIZE];
};

static inline struct slice pending_owner(const struct pending_entry *entry)
{
    return (struct slice){entry->owner, entry->owner_size};
}

/* As tree_visitors. Both visit in the order of the names. */
typedef bool group_visitor(void *context, const struct group *group);
typedef bool consumer_visitor(void *context, const struct consumer *consumer);

uint64_t groups_count(const struct key *stream);
void groups_visit(const struct key *stream, group_visitor *visit, void *context);

/* For the stream's key_methods. */
void groups_destroy(struct keyspace *keyspace, struct record_key id);
bool groups_reclaim(struct keyspace *keyspace, struct garbage garbage, uint64_t work);

bool group_find(const struct key *stream, struct slice name, struct group *group);

/* One that is not there until it is saved. */
struct group group_new(const struct key *stream, struct slice name);
void group_save(const struct group *group);
void group_destroy(const struct group *group);

void consumers_visit(const struct group *group, consumer_visitor *visit, void *context);
bool consumer_find(const struct group *group, struct slice name, struct consumer *consumer);

/* Finds or makes one, and notes that it has been seen. */
struct consumer consumer_open(const struct group *group, struct slice name);

/* Notes that it has been given something. */
void consumer_activate(const struct group *group, struct consumer *consumer);

/* With its pending entries, in time that grows with their number. */
void consumer_destroy(const struct group *group, const struct consumer *consumer);

bool pending_find(const struct group *group, struct stream_id id, struct pending_entry *entry);

/* Finds the first from `id` on in `pending`, which is the group's or a consumer's. */
bool pending_seek(const struct group *group, struct tree pending, struct stream_id id,
                  struct pending_entry *entry);

/* The id of the one with that rank, or 0-0. */
struct stream_id pending_id_at(struct tree pending, uint64_t rank);

/* Makes the entry that consumer's, whoever had it. The owner in `entry` is not heeded. */
void pending_put(const struct group *group, const struct consumer *consumer,
                 const struct pending_entry *entry);

bool pending_remove(const struct group *group, struct stream_id id);
