#include "server/admin/status_query.h"

#include "common/clock.h"
#include "server/admin/summary.h"
#include "server/calls/membership.h"

#define MAX_AGE_US (500 * MILLISECOND_US)
#define PATIENCE_S 4

/* Members get this long for both batches together; and this long for each, come what may. */
#define DEADLINE_US (3 * SECOND_US)
#define LEAST_WAIT_MS 250

/* The first batch has two records, and the topics come from the second. */
#define FIRST_BATCH_RECORDS 2
#define POPULAR_RECORD 1

static struct status_query *query_of(struct task *task)
{
    return CONTAINER_OF(task, struct status_query, task);
}

/* Goes on with the answers that have come. A batch that lacks some is freed when it settles. */
static void stop_waiting(struct status_query *query)
{
    struct batch *batch = query->batch;
    query->batch = NULL;
    uv_timer_stop(&query->timer);
    batch_merge_results(batch);
    query->on_done(query, &batch->result);
    if (batch_is_complete(batch))
        batch_free(batch);
}

static void on_complete(struct task *task)
{
    stop_waiting(query_of(task));
}

static void on_progress(struct batch *batch)
{
    struct status_query *query = batch->owner;
    if (!batch_is_complete(batch))
        return;
    if (batch != query->batch) {
        batch_free(batch);
        return;
    }
    uv_timer_stop(&query->timer);
    mailbox_post(&query->runner->loop->mailbox, &query->task, on_complete);
}

static bool awaits_silent_member(const struct status_query *query)
{
    struct membership_view *view = membership_view(query->runner->all->membership);
    bool is_any = false;
    for (size_t i = 0; i < view->count; i++)
        is_any |= view->members[i].state == MEMBER_IN_STEP &&
                  view->members[i].silent_us >= MISSING_AFTER_US;
    free(view);
    return is_any;
}

static void on_timer(uv_timer_t *timer)
{
    struct status_query *query = CONTAINER_OF(timer, struct status_query, timer);
    if (query->batch->workers_out == 0 &&
        (clock_now_us() - query->started_us >= DEADLINE_US || awaits_silent_member(query)))
        stop_waiting(query);
}

static void call_members(struct status_query *query, struct buffer *records, size_t count,
                         void (*on_done)(struct status_query *, const struct batch_result *))
{
    if (!*query->may_run) {
        buffer_fini(records);
        single_flight_answer(&query->single_flight, NULL);
        return;
    }
    query->on_done = on_done;
    query->batch = batch_new(query->runner, false, on_progress, query);
    query->batch->record_count = count;
    uv_timer_start(&query->timer, on_timer, LEAST_WAIT_MS, LEAST_WAIT_MS);
    batch_start(query->batch, records, 0, true);
}

static void finish(struct status_query *query, const struct batch_result *counts)
{
    encode_bytes(&query->findings, buffer_slice(&counts->counts));
    single_flight_answer(&query->single_flight, blob_from_buffer(&query->findings));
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

static void on_summarized(struct status_query *query, const struct batch_result *result)
{
    struct slice names = buffer_slice(&result->names);
    struct buffer records = {0};
    size_t count = add_count_records(&records, names);
    encode_bytes(&query->findings, names);
    encode_bytes(&query->findings, buffer_slice(&records));

    if (count > 0)
        call_members(query, &records, count, finish);
    else
        finish(query, &(struct batch_result){0});
}

static void on_start(struct task *task)
{
    struct buffer records = {0};
    query_of(task)->started_us = clock_now_us();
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
    *query = (struct status_query){
        .single_flight = {.start = start, .max_age_us = MAX_AGE_US, .patience_s = PATIENCE_S},
        .runner = runner,
        .may_run = may_run};
    single_flight_init(&query->single_flight);
    uv_timer_init(&runner->loop->uv, &query->timer);
}

void status_query_close(struct status_query *query)
{
    single_flight_close(&query->single_flight);
    uv_close((uv_handle_t *)&query->timer, NULL);
}

void status_query_fini(struct status_query *query)
{
    single_flight_fini(&query->single_flight);
    buffer_fini(&query->findings);
}
