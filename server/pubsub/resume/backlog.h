/* The messages that one node keeps for resumable subscribers, within max-resume-size.
 *
 * Each byte of each batch has an offset, in the order that this node ran them. A batch is first
 * kept whole, which costs nothing for each message, and as a rule every subscriber is safely past
 * it within seconds. Only one that is still needed after that, or is wanted for a replay, has its
 * messages filed under their topics. */
#pragma once

#include "common/glob_index.h"
#include "common/list.h"
#include "common/ring.h"
#include "server/pubsub/resume/options.h"
#include "server/pubsub/resume/protocol.h"
#include "server/pubsub/resume/sources.h"

/* Each table grows on its own, which keeps the pause for it short. */
#define BACKLOG_TABLE_BITS 6

/* A position, and an offset in the backlog. As a rule the position covers all before the offset. */
struct mark {
    struct position *position;
    uint64_t offset;
};

struct kept_message {
    uint64_t offset;
    struct stamp stamp;
    struct blob *bulks; /* see struct record */
};

struct kept_topic {
    /* The owner's. */
    struct list subscriptions;
    size_t subscription_count;

    struct ring messages;
    size_t size;
    size_t trim_at;      /* so many messages */
    uint64_t trimmed_to; /* messages before this offset may have gone, since nobody needed them */
    /* These are missing whether needed or not: from before it was added, or for want of room. */
    struct mark lacking;
    bool has_overflown;
    struct list size_link; /* these two while it has messages */
    struct list sweep_link;
    uint64_t hash;
    enum topic_kind kind;
    uint32_t name_size;
    char name[];
};

struct backlog {
    /* Set by the caller before backlog_init(). */
    const struct resume_options *options;
    const struct sources *sources;
    /* The offset from which the topic's subscriptions need its messages. */
    uint64_t (*find_need)(const struct kept_topic *topic);

    /* Nobody needs what is before this. The owner sets it; UINT64_MAX keeps nothing at all. */
    uint64_t needed_from;

    uint64_t head;
    uint64_t whole_from;          /* batches before this may have been dropped unfiled */
    uint64_t patterns_whole_from; /* or may not have been matched against all patterns */
    struct ring batches;
    struct position *retired; /* those that have been dropped or filed */
    size_t batches_size;
    size_t size; /* in all */

    struct map topics[1 << BACKLOG_TABLE_BITS];
    struct glob_index *patterns;
    size_t pattern_count;
    struct list by_size[64]; /* topics, by the highest bit of their size */
    struct list sweep;
};

void backlog_init(struct backlog *backlog);

/* No topic may be left. */
void backlog_fini(struct backlog *backlog);

uint64_t backlog_hash(const struct backlog *backlog, struct topic_id id);

/* About the memory that a topic takes without its messages. */
size_t backlog_topic_cost(struct topic_id id);

struct kept_topic *backlog_find_or_add(struct backlog *backlog, struct topic_id id, uint64_t hash);
void backlog_remove(struct backlog *backlog, struct kept_topic *topic);

static inline struct topic_id kept_topic_id(const struct kept_topic *topic)
{
    return (struct topic_id){topic->kind, {topic->name, topic->name_size}};
}

static inline bool kept_topic_is(const struct kept_topic *topic, struct topic_id id)
{
    return topic->kind == id.kind && slice_equal(kept_topic_id(topic).name, id.name);
}

/* Takes a reference to the blob that holds `records`, if they are kept. */
void backlog_add_batch(struct backlog *backlog, struct blob *blob, struct slice records,
                       struct stamp stamp, uint64_t now_us);

/* Where the batches begin that have not been filed. */
uint64_t backlog_unfiled_from(const struct backlog *backlog);

/* Files the batches before `end`, taking their sizes off `allowance`. Returns false if that ran out
 * first. */
bool backlog_file_until(struct backlog *backlog, uint64_t end, size_t *allowance);

/* Drops or files the batches that are due. Returns true if it stopped early, to keep a turn short.
 */
bool backlog_advance(struct backlog *backlog, uint64_t now_us);

/* Drops what nobody needs from some of the topics; each has its turn. `here` is this node's
 * position. */
void backlog_sweep(struct backlog *backlog, struct position *here);

/* Zero if the topic has all of its messages from `start` on, and otherwise an enum answer_flag. An
 * offset can be up to a tick early, so where that is not enough, the position decides. */
unsigned backlog_check(const struct backlog *backlog, const struct kept_topic *topic,
                       struct mark start, uint64_t now_us);

/* The index of the topic's first message that ends after `offset`. */
size_t kept_topic_seek(const struct kept_topic *topic, uint64_t offset);

static inline uint64_t kept_message_end(const struct kept_message *message)
{
    return message->offset + message->bulks->bytes.size;
}
