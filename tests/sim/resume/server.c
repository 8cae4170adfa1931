#include "tests/sim/resume/server.h"

#include "common/memory.h"
#include "tests/sim/checker.h"
#include "tests/sim/process.h"
#include "tests/sim/resume/claims.h"
#include "tests/sim/resume/endpoint.h"
#include "tests/sim/resume/history.h"
#include "tests/sim/resume/topics.h"
#include "tests/sim/resume/trace.h"

#define FUNCTION_LOSS (FUNCTION_PUBLISH + 1)
#define MAX_POST_US 50
#define DRAIN_STEP_US (10 * MILLISECOND_US)
#define DRAIN_GRACE_US (MEMBER_TIMEOUT_US + 2 * SECOND_US)

struct sim_batch {
    struct list link;
    struct worker *home;
    struct blob *blob;
    struct slice records;
    struct stamp stamp;
    size_t record_count;
    uint64_t made_us;
    bool is_foreign;
    struct cluster_batch_id id;
    void (*on_complete)(struct sim_batch *batch);
    size_t parts_out; /* other workers, and the bus */
    struct batch_result result;
    struct batch_result bus_result;
    uint64_t answered_by;
};

struct task {
    uint64_t due_us;
    void (*run)(struct worker *worker, struct sim_batch *batch);
    struct sim_batch *batch;
};

static void on_timer(void *process)
{
    process_wake(process);
}

static void wake_in(struct worker *worker, uint64_t delay_us)
{
    struct sim *sim = sim_of(worker);
    if (worker->wake_us > sim->now_us && worker->wake_us <= sim->now_us + delay_us)
        return;
    worker->wake_us = sim->now_us + delay_us;
    sim_schedule(sim, delay_us, on_timer, worker->server->process);
}

/* The first worker has the bus, so it is slow only when the whole node is. */
static void post(struct worker *worker, void (*run)(struct worker *, struct sim_batch *),
                 struct sim_batch *batch)
{
    struct sim *sim = sim_of(worker);
    uint64_t delay_us = sim_random(sim, MAX_POST_US);
    if (worker != worker->server->workers)
        delay_us += sim_settings(sim, worker->server->process->node)->work_us;
    *(struct task *)ring_push(&worker->tasks) = (struct task){sim->now_us + delay_us, run, batch};
    sim_schedule(sim, delay_us, on_timer, worker->server->process);
}

static void free_batch(struct sim_batch *batch)
{
    list_remove(&batch->link);
    blob_unref(batch->blob);
    batch_result_fini(&batch->result);
    batch_result_fini(&batch->bus_result);
    free(batch);
}

static void run_on(struct worker *worker, const struct sim_batch *batch,
                   struct batch_result *result)
{
    struct server *server = worker->server;
    struct batch_run run = {batch->blob, batch->made_us, batch->is_foreign, result, batch->stamp};
    if (run.stamp.sequence > 0) {
        history_on_run(worker, run.stamp);
        resume_on_batch(worker->resume, batch->records, &run, process_now_us(server->process));
    }
    function_table_run(&worker->functions, batch->records, &run);
}

static void on_part_done(struct worker *worker UNUSED, struct sim_batch *batch)
{
    if (--batch->parts_out == 0)
        batch->on_complete(batch);
}

static void on_worker_task(struct worker *worker, struct sim_batch *batch)
{
    struct batch_result result = {0};
    run_on(worker, batch, &result);
    batch_result_add_counts(&batch->result, &result, 0, batch_result_size(&result));
    batch_result_take_names(&batch->result, &result);
    batch_result_fini(&result);
    post(batch->home, on_part_done, batch);
}

static void on_bus_task(struct worker *worker, struct sim_batch *batch)
{
    struct process *process = worker->server->process;
    process->unanswered_bytes += batch->blob->bytes.size + CALL_OVERHEAD_BYTES;
    cluster_send_batch(process->cluster, batch->blob, batch, process_now_us(process));
}

static struct sim_batch *new_batch(struct worker *home, struct blob *blob,
                                   void (*on_complete)(struct sim_batch *batch))
{
    struct sim_batch *batch = NEW(struct sim_batch);
    batch->home = home;
    batch->blob = blob;
    batch->records = blob->bytes;
    batch->stamp = stamp_take(&batch->records);
    batch->made_us = UINT64_MAX;
    batch->on_complete = on_complete;
    batch->answered_by = process_bit(home->server->process);
    list_append(&home->server->batches, &batch->link);
    return batch;
}

static void start(struct sim_batch *batch, bool needs_bus)
{
    struct server *server = batch->home->server;
    batch->parts_out = server->stats_set.count + needs_bus;
    for (size_t i = 0; i < server->stats_set.count; i++)
        if (&server->workers[i] != batch->home)
            post(&server->workers[i], on_worker_task, batch);
    run_on(batch->home, batch, &batch->result);
    if (needs_bus)
        post(server->workers, on_bus_task, batch);
    on_part_done(batch->home, batch);
}

static void start_own(struct worker *worker, struct buffer *records, size_t count,
                      void (*on_complete)(struct sim_batch *batch))
{
    stamp_append(records, worker->next_stamp);
    worker->next_stamp.sequence++;
    *(uint64_t *)ring_push(&worker->made_us) = sim_of(worker)->now_us;
    struct sim_batch *batch = new_batch(worker, blob_from_buffer(records), on_complete);
    batch->record_count = count;
    start(batch, true);
}

static void on_published(struct sim_batch *batch)
{
    struct process *process = batch->home->server->process;
    batch_result_add_counts(&batch->result, &batch->bus_result, 0, batch->record_count);
    const uint32_t *count = batch_result_counts(&batch->result);
    struct record record;
    for (struct slice rest = batch->records; record_next(&rest, &record); count++) {
        struct publication *publication = publication_find(process->sim, record.bulks);
        publication->is_answered = true;
        if (*count > publication->deliveries)
            checker_fail(process, "count: the reply to #%zu has absent subscribers",
                         publication->id);
    }
    free_batch(batch);
}

const struct publication *subscribers_publish(struct sim *sim, enum node node, enum sim_topic topic,
                                              size_t size)
{
    CHECK(sim_is_serving(sim, node));
    struct server *server = sim->hosts[node].process->server;
    struct worker *worker = &server->workers[sim_random(sim, server->stats_set.count)];
    struct buffer records = {0};
    const struct publication *publication = publication_new(worker, topic, size, &records);
    size_t count = 1;
    for (; sim->subscribers->each[0].is_random && sim_chance(sim, 30); count++)
        publication_new(worker, (enum sim_topic)sim_random(sim, PATTERN_A), 0, &records);
    start_own(worker, &records, count, on_published);
    return publication;
}

static void on_round_settled(struct sim_batch *batch)
{
    struct worker *worker = batch->home;
    struct server *server = worker->server;
    batch_result_take_names(&batch->result, &batch->bus_result);
    trace_answers(worker, buffer_slice(&batch->result.names));
    claims_on_settled(worker, batch->stamp, batch->answered_by);
    resume_on_answers(worker->resume, buffer_slice(&batch->result.names),
                      process_now_us(server->process));
    free_batch(batch);
}

static void start_round(struct worker *worker)
{
    struct process *process = worker->server->process;
    struct buffer records = {0};
    size_t count = resume_take_calls(worker->resume, &records, process_now_us(process));
    if (count == 0)
        return;
    worker->round++;
    trace_calls(worker, buffer_slice(&records));
    claims_on_round(worker, buffer_slice(&records));
    start_own(worker, &records, count, on_round_settled);
}

/* Other members' batches are answered in the order that they came. */
static void on_incoming_complete(struct sim_batch *finished)
{
    struct server *server = finished->home->server;
    struct sim_batch *batch;
    while ((batch = pointers_at(&server->incoming, 0)) && batch->parts_out == 0) {
        struct buffer answer = {0};
        if (batch->id.wants_answer) {
            batch_result_encode(&batch->result, &answer);
            encode_u64(&answer, process_bit(server->process));
        }
        if (batch->is_foreign)
            cluster_answer(server->process->cluster, batch->id, buffer_slice(&answer));
        buffer_fini(&answer);
        ring_pop(&server->incoming);
        free_batch(batch);
    }
}

static struct sim_batch *add_incoming(struct server *server, struct blob *blob, uint64_t made_us)
{
    struct sim_batch *batch = new_batch(server->workers, blob, on_incoming_complete);
    batch->made_us = made_us;
    pointers_push(&server->incoming, batch);
    return batch;
}

static void on_batch(void *server, struct blob *blob, uint64_t made_us, struct cluster_batch_id id)
{
    struct sim_batch *batch = add_incoming(server, blob_ref(blob), made_us);
    batch->is_foreign = true;
    batch->id = id;
    start(batch, false);
}

static void on_loss(void *context, uint64_t until_us)
{
    struct server *server = context;
    struct buffer records = {0};
    sim_trace(server->process, "reports a loss");
    server->has_lost = true;
    record_append(&records, &(struct record){.function = FUNCTION_LOSS});
    stamp_append(&records, (struct stamp){0});
    start(add_incoming(server, blob_from_buffer(&records), until_us), false);
}

/* An answer ends with whose it is, which its reader skips. */
static void on_answer(void *server UNUSED, void *token, struct slice answer)
{
    struct sim_batch *batch = token;
    batch_result_add_encoded(&batch->bus_result, answer, batch->record_count);
    slice_take(&answer, answer.size - sizeof(uint64_t));
    batch->answered_by |= decode_u64(&(struct decoder){.rest = answer});
}

static void on_settled(void *server UNUSED, void *token)
{
    struct sim_batch *batch = token;
    batch->home->server->process->unanswered_bytes -= batch->blob->bytes.size + CALL_OVERHEAD_BYTES;
    post(batch->home, on_part_done, batch);
}

static bool has_subscribers(void *context)
{
    const struct server *server = context;
    for (size_t i = 0; i < server->stats_set.count; i++)
        if (endpoints_have_subscriptions(&server->workers[i]))
            return true;
    return stats_total(&server->stats_set, STAT_RESUME_SUBSCRIBERS) > 0;
}

static bool is_congested(void *context)
{
    const struct process *process = ((struct server *)context)->process;
    return sim_settings(process->sim, process->node)->is_congested;
}

static uint32_t run_publish(void *context, const struct record *record, const struct batch_run *run)
{
    struct worker *worker = context;
    struct publication *publication = publication_find(sim_of(worker), record->bulks);
    if (worker == worker->server->workers)
        publication->run_by |= process_bit(worker->server->process);
    uint32_t count = endpoints_deliver(worker, publication, run);
    publication->deliveries += count;
    return count;
}

static uint32_t run_loss(void *context, const struct record *record UNUSED,
                         const struct batch_run *run)
{
    struct worker *worker = context;
    resume_on_loss(worker->resume);
    endpoints_cut(worker, run->made_us);
    return 0;
}

static void start_worker(struct server *server, size_t index)
{
    static const struct function functions[] = {
        {FUNCTION_PUBLISH, .run = run_publish},
        {FUNCTION_LOSS, FUNCTION_NODE_ONLY, .run = run_loss},
    };
    struct sim *sim = server->process->sim;
    struct worker *worker = &server->workers[index];
    const struct resume_settings *settings = &sim->subscribers->settings;
    worker->server = server;
    worker->id = sim->subscribers->workers.count;
    worker->next_stamp = (struct stamp){sim_random(sim, UINT32_MAX) << 32 | worker->id, 1};
    worker->tasks = RING_OF(struct task);
    worker->streams = RING_OF(void *);
    worker->made_us = RING_OF(uint64_t);
    pointers_push(&sim->subscribers->workers, worker);
    function_table_add(&worker->functions, functions, COUNT_OF(functions), worker);
    struct resume_options options = {.window_us = settings->window_us,
                                     .overlap_us = settings->overlap_us,
                                     .member_timeout_us = MEMBER_TIMEOUT_US,
                                     .max_size = settings->max_size,
                                     .source = worker->next_stamp.source,
                                     .holder = server->workers[0].next_stamp.source,
                                     .publish_function = FUNCTION_PUBLISH,
                                     .key = &server->key,
                                     .stats = &server->stats[index],
                                     .budget = &server->budget,
                                     .log = (struct log *)server->process};
    worker->resume = resume_new(&options, &endpoint_callbacks, &worker->functions);
}

struct cluster_application server_start(struct process *process)
{
    struct sim *sim = process->sim;
    struct server *server = process->server = NEW(struct server);
    unsigned workers = sim->subscribers->settings.workers;
    server->process = process;
    server->stats_set =
        (struct stats_set){server->stats, workers ? workers : sim_between(sim, 1, MAX_WORKERS)};
    server->budget.limit = 1024 * MIB;
    server->budget.stats = &server->stats_set;
    server->incoming = RING_OF(void *);
    server->last_run = RING_OF(uint64_t);
    server->drain_started_us = server->joined_us = server->ended_us = NEVER;
    list_init(&server->batches);
    for (size_t i = 0; i < server->stats_set.count; i++)
        start_worker(server, i);
    return (struct cluster_application){server,  on_batch,        on_answer,   on_settled,
                                        on_loss, has_subscribers, is_congested};
}

static void take_turn(struct worker *worker)
{
    const struct task *next;
    while ((next = ring_at(&worker->tasks, 0)) && next->due_us <= sim_of(worker)->now_us) {
        struct task task = *next;
        ring_pop(&worker->tasks);
        task.run(worker, task.batch);
    }
    endpoints_take_turn(worker);
    uint64_t now_us = process_now_us(worker->server->process);
    uint64_t next_us = resume_advance(worker->resume, now_us);
    if (next_us != UINT64_MAX)
        wake_in(worker, next_us > now_us ? next_us - now_us + MILLISECOND_US : 1);
    start_round(worker);
}

static bool has_own_batches(const struct server *server)
{
    LIST_FOR_EACH (link, &server->batches)
        if (CONTAINER_OF(link, struct sim_batch, link)->record_count > 0)
            return true;
    return false;
}

static void on_drain_step(void *context)
{
    struct server *server = context;
    struct process *process = server->process;
    if (!process->is_running)
        return;
    uint64_t elapsed_us = process->sim->now_us - server->drain_started_us;
    uint64_t left_us = server->drain_time_us - MIN(elapsed_us, server->drain_time_us);
    bool is_done = !process->is_frozen && !has_own_batches(server);
    for (size_t i = 0; i < server->stats_set.count && !process->is_frozen; i++) {
        struct worker *worker = &server->workers[i];
        endpoints_drain(worker, MAX_SUBSCRIBERS * left_us / server->drain_time_us / 2,
                        elapsed_us > server->drain_time_us + DRAIN_GRACE_US);
        is_done &= worker->streams.count == 0 && resume_is_idle(worker->resume);
    }
    if (is_done)
        cluster_leave(process->cluster);
    else
        sim_schedule(process->sim, DRAIN_STEP_US, on_drain_step, server);
    process_wake(process);
}

void server_drain(struct process *process)
{
    struct server *server = process->server;
    struct sim *sim = process->sim;
    server->drain_started_us = sim->now_us;
    server->drain_time_us = 1 + sim_random(sim, sim_chance(sim, 50) ? 1000 : SECOND_US / 2);
    for (size_t i = 0; i < server->stats_set.count; i++)
        resume_begin_drain(server->workers[i].resume);
    on_drain_step(server);
}

void server_take_turn(struct process *process)
{
    struct server *server = process->server;
    if (process->has_joined)
        server->joined_us = MIN(server->joined_us, process->sim->now_us);
    for (size_t i = 0; i < server->stats_set.count; i++)
        take_turn(&server->workers[i]);
}

void server_stop(struct process *process)
{
    struct server *server = process->server;
    server->ended_us = process->sim->now_us;
    for (size_t i = 0; i < server->stats_set.count; i++) {
        endpoints_stop(&server->workers[i]);
        resume_free(server->workers[i].resume);
        ring_fini(&server->workers[i].tasks);
    }
    LIST_FOR_EACH (link, &server->batches)
        free_batch(CONTAINER_OF(link, struct sim_batch, link));
    ring_fini(&server->incoming);
}
