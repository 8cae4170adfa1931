#include "server/store/publications.h"

#include "common/codec.h"
#include "server/store/kept_responses.h"

#define OWNER 0
/* Deleting would cost a sync of its own, so it waits this long for the next publication's. */
#define DELETION_PERIOD_US (500 * MILLISECOND_US)

struct publication {
    uint64_t id;
    uint64_t serial;
    uint64_t proposal;  /* that commits it */
    struct blob *bytes; /* NULL once it is sent */
};

void publications_init(struct publications *publications)
{
    *publications = (struct publications){.unsettled = RING_OF(struct publication)};
}

void publications_fini(struct publications *publications)
{
    for (struct publication *each; (each = ring_at(&publications->unsettled, 0));
         ring_pop(&publications->unsettled))
        blob_unref(each->bytes);
    ring_fini(&publications->unsettled);
    buffer_fini(&publications->open);
}

/* Empties `bytes`. */
static void add_last(struct publications *publications, struct buffer *bytes, uint64_t proposal)
{
    uint64_t id = decode_u64(&(struct decoder){.rest = buffer_slice(bytes)});
    *(struct publication *)ring_push(&publications->unsettled) =
        (struct publication){id, publications->last_serial, proposal, blob_from_buffer(bytes)};
}

void publications_load(struct publications *publications, struct records *records, uint64_t random)
{
    struct buffer bytes = {0};
    while (kept_responses_next(records, OWNER, &publications->last_serial, KEPT_MAX_SERIAL, &bytes))
        add_last(publications, &bytes, 0);
    publications->last_id = random;
    publications->is_loaded = true;
}

static void store_open(struct publications *publications, struct records *records,
                       uint64_t proposal, uint64_t wall_us)
{
    struct buffer bytes = {0};
    encode_u64(&bytes, ++publications->last_id);
    encode_u64(&bytes, wall_us);
    buffer_append(&bytes, buffer_slice(&publications->open));
    buffer_fini(&publications->open);
    kept_responses_put(records, OWNER, ++publications->last_serial, buffer_slice(&bytes));
    add_last(publications, &bytes, proposal);
}

void publications_seal(struct publications *publications, struct records *records,
                       uint64_t proposal, uint64_t wall_us)
{
    bool has_messages = publications->open.size > 0;
    if (has_messages)
        store_open(publications, records, proposal, wall_us);
    if (publications->deleted_serial < publications->settled_serial &&
        (has_messages || wall_us - publications->deleted_us >= DELETION_PERIOD_US)) {
        kept_responses_delete(records, OWNER, publications->deleted_serial,
                              publications->settled_serial);
        publications->deleted_serial = publications->settled_serial;
        publications->deleted_us = wall_us;
    }
}

struct blob *publications_next(struct publications *publications, uint64_t proposal)
{
    struct publication *next = ring_at(&publications->unsettled, publications->sent_count);
    if (!next || next->proposal > proposal)
        return NULL;
    struct blob *bytes = next->bytes;
    next->bytes = NULL;
    publications->sent_count++;
    return bytes;
}

void publications_settle(struct publications *publications, uint64_t id)
{
    for (size_t i = 0; i < publications->sent_count; i++) {
        const struct publication *found = ring_at(&publications->unsettled, i);
        if (found->id != id)
            continue;
        publications->settled_serial = found->serial;
        publications->sent_count -= i + 1;
        for (size_t left = i + 1; left > 0; left--)
            ring_pop(&publications->unsettled);
        return;
    }
}
