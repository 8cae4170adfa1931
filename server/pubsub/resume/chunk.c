#include "server/pubsub/resume/chunk.h"

#include "common/memory.h"

/* One topic's next message. */
struct cursor {
    const struct held_subscription *subscription;
    const struct kept_message *message;
    size_t index;
    uint32_t topic_index; /* in the call's list */
};

/* A binary heap of those that have one. */
struct merge {
    struct cursor *cursors;
    size_t count;
    size_t capacity;
    uint64_t end;
    const struct position *replayed; /* so far, perhaps by another holder */
};

/* Moves on to a message that the subscriber has missed. Returns false if there is none. */
static bool settle(struct cursor *cursor, const struct merge *merge)
{
    const struct held_subscription *subscription = cursor->subscription;
    while ((cursor->message = ring_at(&subscription->topic->messages, cursor->index)) &&
           (position_covers(subscription->from.position, cursor->message->stamp) ||
            position_covers(merge->replayed, cursor->message->stamp)))
        cursor->index++;
    return cursor->message && cursor->message->offset < merge->end;
}

/* A message goes to its channel before its patterns, as it does when it is live. */
static bool is_before(const struct cursor *a, const struct cursor *b)
{
    if (a->message->offset != b->message->offset)
        return a->message->offset < b->message->offset;
    return a->subscription->topic->kind < b->subscription->topic->kind;
}

static void sift_down(struct merge *merge, size_t parent)
{
    struct cursor *heap = merge->cursors;
    for (size_t child; (child = 2 * parent + 1) < merge->count; parent = child) {
        child += child + 1 < merge->count && is_before(&heap[child + 1], &heap[child]);
        if (!is_before(&heap[child], &heap[parent]))
            return;
        struct cursor lower = heap[parent];
        heap[parent] = heap[child];
        heap[child] = lower;
    }
}

static unsigned begin_merge(struct merge *merge, const struct holder *holder,
                            const struct resume_call *call)
{
    const struct ledger *ledger = &holder->ledger;
    const struct held_session *session = ledger_find_session(ledger, call->session);
    struct slice list = call->list;
    struct topic_id topic;
    for (uint32_t i = 0; topic_id_next(&list, &topic); i++) {
        const struct held_subscription *subscription =
            session ? ledger_find(ledger, session->identity, topic) : NULL;
        if (!subscription || !subscription->from.position)
            return ANSWER_INCOMPLETE;
        uint64_t start = MAX(call->start, subscription->from.offset);
        unsigned flags =
            backlog_check(&ledger->backlog, subscription->topic,
                          (struct mark){subscription->from.position, start}, holder->now_us);
        if (flags)
            return flags;
        struct cursor cursor = {subscription, NULL, kept_topic_seek(subscription->topic, start), i};
        if (!settle(&cursor, merge))
            continue;
        merge->cursors =
            memory_grow(merge->cursors, &merge->capacity, merge->count + 1, sizeof(cursor));
        merge->cursors[merge->count++] = cursor;
    }
    for (size_t i = merge->count / 2; i > 0; i--)
        sift_down(merge, i - 1);
    return 0;
}

static void write_topics(struct merge *merge, uint64_t offset, struct buffer *out)
{
    struct cursor *first = merge->cursors;
    while (merge->count > 0 && first->message->offset == offset) {
        encode_u32(out, first->topic_index);
        first->index++;
        if (!settle(first, merge))
            *first = merge->cursors[--merge->count];
        sift_down(merge, 0);
    }
}

static bool is_next_of_batch(const struct merge *merge, struct stamp stamp)
{
    return merge->count > 0 && merge->cursors->message->stamp.source == stamp.source &&
           merge->cursors->message->stamp.sequence == stamp.sequence;
}

static void write_messages(struct merge *merge, size_t size, struct buffer *out,
                           struct resume_answer *chunk)
{
    while (merge->count > 0 && out->size < size) {
        const struct kept_message *message = merge->cursors->message;
        struct slice rest = message->bulks->bytes;
        chunk->offset = MAX(chunk->offset, message->offset);
        slice_take(&rest, chunk->offset - message->offset);
        struct slice piece = slice_take(&rest, MIN(rest.size, size));
        chunk->offset += piece.size;
        encode_bytes(out, piece);
        size_t begin = encode_begin(out);
        if (rest.size == 0)
            write_topics(merge, message->offset, out);
        encode_end(out, begin);
        if (!is_next_of_batch(merge, message->stamp)) {
            position_raise(&chunk->position, message->stamp);
            chunk->whole_size = out->size;
        }
    }
    if (merge->count == 0)
        chunk->offset = merge->end;
}

void chunk_write(const struct holder *holder, const struct resume_call *call, size_t size,
                 struct buffer *out, struct resume_answer *chunk)
{
    struct merge merge = {.end = call->end, .replayed = call->position};
    chunk->flags = begin_merge(&merge, holder, call);
    /* Each chunk looks up every topic, so a long list gets chunks in proportion. */
    if (!chunk->flags)
        write_messages(&merge, MAX(size, call->list.size), out, chunk);
    free(merge.cursors);
}
