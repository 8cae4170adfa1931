#include "server/admin/survey.h"

#include "server/node.h"

#define MAX_AGE_US (500 * MILLISECOND_US)

/* The first call has two records, and the topics come from the second. */
#define FIRST_CALL_RECORDS 2
#define POPULAR_RECORD 1

static struct survey *survey_of(struct task *task)
{
    return CONTAINER_OF(task, struct survey, errand.task);
}

static void call_members(struct survey *survey, struct buffer *records, size_t count,
                         void (*on_done)(struct task *task))
{
    if (survey->worker->node->is_draining) {
        buffer_fini(records);
        inquiry_answer(&survey->inquiry, NULL);
        return;
    }
    survey->errand.on_done = on_done;
    batcher_start_errand(&survey->worker->batcher, &survey->errand, records, count);
}

static void finish(struct survey *survey, const struct tally *counts)
{
    encode_bytes(&survey->findings, buffer_slice(&counts->counts));
    inquiry_answer(&survey->inquiry, blob_from_buffer(&survey->findings));
}

static void on_counted(struct task *task)
{
    struct call *call = survey_of(task)->errand.call;
    finish(survey_of(task), &call->tally);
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
        record_append(records, &(struct record){FUNCTION_COUNT, kind, in.rest, SLICE("")});
        count++;
    }
    return count;
}

static void on_summarized(struct task *task)
{
    struct survey *survey = survey_of(task);
    struct slice names = buffer_slice(&survey->errand.call->tally.names);
    struct buffer records = {0};
    size_t count = add_count_records(&records, names);
    encode_bytes(&survey->findings, names);
    encode_bytes(&survey->findings, buffer_slice(&records));
    call_free(survey->errand.call);

    if (count > 0)
        call_members(survey, &records, count, on_counted);
    else
        finish(survey, &(struct tally){0});
}

static void on_start(struct task *task)
{
    struct buffer records = {0};
    record_append(&records, &(struct record){.function = FUNCTION_SUMMARIZE});
    record_append(&records, &(struct record){.function = FUNCTION_LIST_POPULAR});
    call_members(survey_of(task), &records, FIRST_CALL_RECORDS, on_summarized);
}

static void start(struct inquiry *inquiry)
{
    struct survey *survey = CONTAINER_OF(inquiry, struct survey, inquiry);
    mailbox_post(&survey->worker->mailbox, &survey->errand.task, on_start);
}

void survey_init(struct survey *survey, struct worker *worker)
{
    *survey =
        (struct survey){.inquiry = {.start = start, .max_age_us = MAX_AGE_US}, .worker = worker};
    inquiry_init(&survey->inquiry);
}

void survey_fini(struct survey *survey)
{
    inquiry_fini(&survey->inquiry);
    buffer_fini(&survey->findings);
}
