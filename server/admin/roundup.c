#include "server/admin/roundup.h"

#include "server/node.h"

#define MAX_AGE_US (500 * MILLISECOND_US)

/* The first call has two records, and the topics come from the second. */
#define FIRST_CALL_RECORDS 2
#define POPULAR_RECORD 1

static struct roundup *roundup_of(struct task *task)
{
    return CONTAINER_OF(task, struct roundup, errand.task);
}

static void call_members(struct roundup *roundup, struct buffer *records, size_t count,
                         void (*on_done)(struct task *task))
{
    if (roundup->worker->node->is_draining) {
        buffer_fini(records);
        inquiry_answer(&roundup->inquiry, NULL);
        return;
    }
    roundup->errand.on_done = on_done;
    batcher_start_errand(&roundup->worker->batcher, &roundup->errand, records, count);
}

static void finish(struct roundup *roundup, const struct tally *counts)
{
    encode_bytes(&roundup->findings, buffer_slice(&counts->counts));
    inquiry_answer(&roundup->inquiry, blob_from_buffer(&roundup->findings));
}

static void on_counted(struct task *task)
{
    struct call *call = roundup_of(task)->errand.call;
    finish(roundup_of(task), &call->tally);
    call_free(call);
}

static size_t add_count_records(struct buffer *records, struct slice names)
{
    size_t count = 0;
    for (struct slice entry; tally_next_name(&names, POPULAR_RECORD, &entry);) {
        struct decoder in = {.rest = entry};
        uint8_t kind = decode_u8(&in);
        if (kind >= TOPIC_KINDS)
            continue;
        record_append(records,
                      &(struct record){.function = FUNCTION_COUNT, .kind = kind, .name = in.rest});
        count++;
    }
    return count;
}

static void on_summarized(struct task *task)
{
    struct roundup *roundup = roundup_of(task);
    struct slice names = buffer_slice(&roundup->errand.call->tally.names);
    struct buffer records = {0};
    size_t count = add_count_records(&records, names);
    encode_bytes(&roundup->findings, names);
    encode_bytes(&roundup->findings, buffer_slice(&records));
    call_free(roundup->errand.call);

    if (count > 0)
        call_members(roundup, &records, count, on_counted);
    else
        finish(roundup, &(struct tally){0});
}

static void on_start(struct task *task)
{
    struct buffer records = {0};
    record_append(&records, &(struct record){.function = FUNCTION_SUMMARIZE});
    record_append(&records, &(struct record){.function = FUNCTION_LIST_POPULAR});
    call_members(roundup_of(task), &records, FIRST_CALL_RECORDS, on_summarized);
}

static void start(struct inquiry *inquiry)
{
    struct roundup *roundup = CONTAINER_OF(inquiry, struct roundup, inquiry);
    mailbox_post(&roundup->worker->mailbox, &roundup->errand.task, on_start);
}

void roundup_init(struct roundup *roundup, struct worker *worker)
{
    *roundup =
        (struct roundup){.inquiry = {.start = start, .max_age_us = MAX_AGE_US}, .worker = worker};
    inquiry_init(&roundup->inquiry);
}

void roundup_fini(struct roundup *roundup)
{
    inquiry_fini(&roundup->inquiry);
    buffer_fini(&roundup->findings);
}
