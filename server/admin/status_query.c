#include "server/admin/status_query.h"

#include "server/admin/summary.h"

#define MAX_AGE_US (500 * MILLISECOND_US)

/* The first batch has two records, and the topics come from the second. */
#define FIRST_BATCH_RECORDS 2
#define POPULAR_RECORD 1

static struct status_query *query_of(struct task *task)
{
    return CONTAINER_OF(task, struct status_query, task);
}

static void on_progress(struct batch *batch)
{
    struct status_query *query = batch->owner;
    if (!batch_is_complete(batch))
        return;
    batch_merge_results(batch);
    mailbox_post(&query->runner->loop->mailbox, &query->task, query->on_done);
}

static void call_members(struct status_query *query, struct buffer *records, size_t count,
                         void (*on_done)(struct task *task))
{
    if (!*query->may_run) {
        buffer_fini(records);
        single_flight_answer(&query->single_flight, NULL);
        return;
    }
    query->on_done = on_done;
    query->batch = batch_new(query->runner, false, on_progress, query);
    query->batch->record_count = count;
    batch_start(query->batch, records, 0, true);
}

static void finish(struct status_query *query, const struct batch_result *counts)
{
    encode_bytes(&query->findings, buffer_slice(&counts->counts));
    single_flight_answer(&query->single_flight, blob_from_buffer(&query->findings));
}

static void on_counted(struct task *task)
{
    struct batch *batch = query_of(task)->batch;
    finish(query_of(task), &batch->result);
    batch_free(batch);
}

static size_t add_count_records(struct buffer *records, struct slice names)
{
    size_t count = 0;
    for (struct slice entry; batch_result_next_name(&names, POPULAR_RECORD, &entry);) {
        struct decoder in = {.rest = entry};
        uint8_t kind = decode_u8(&in);
        if (kind >= TOPIC_KINDS)
            continue;
        record_append(records,
                      &(struct record){.function = PUBSUB_COUNT, .kind = kind, .name = in.rest});
        count++;
    }
    return count;
}

static void on_summarized(struct task *task)
{
    struct status_query *query = query_of(task);
    struct slice names = buffer_slice(&query->batch->result.names);
    struct buffer records = {0};
    size_t count = add_count_records(&records, names);
    encode_bytes(&query->findings, names);
    encode_bytes(&query->findings, buffer_slice(&records));
    batch_free(query->batch);

    if (count > 0)
        call_members(query, &records, count, on_counted);
    else
        finish(query, &(struct batch_result){0});
}

static void on_start(struct task *task)
{
    struct buffer records = {0};
    record_append(&records, &(struct record){.function = SUMMARY_DESCRIBE});
    record_append(&records, &(struct record){.function = SUMMARY_LIST_POPULAR});
    call_members(query_of(task), &records, FIRST_BATCH_RECORDS, on_summarized);
}

static void start(struct single_flight *single_flight)
{
    struct status_query *query = CONTAINER_OF(single_flight, struct status_query, single_flight);
    mailbox_post(&query->runner->loop->mailbox, &query->task, on_start);
}

void status_query_init(struct status_query *query, struct batch_runner *runner,
                       const atomic_bool *may_run)
{
    *query = (struct status_query){.single_flight = {.start = start, .max_age_us = MAX_AGE_US},
                                   .runner = runner,
                                   .may_run = may_run};
    single_flight_init(&query->single_flight);
}

void status_query_fini(struct status_query *query)
{
    single_flight_fini(&query->single_flight);
    buffer_fini(&query->findings);
}
