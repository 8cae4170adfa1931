#include "tests/sim/application.h"

#include "common/codec.h"
#include "common/memory.h"
#include "tests/sim/checker.h"
#include "tests/sim/process.h"

/* A prime, so that bytes from the wrong place are all but never the right ones. */
#define PADDING_PERIOD 4093

/* A batch to run or, without a message, a loss to act on. */
struct job {
    uint64_t due_us;
    struct sim_message *message;
    uint64_t made_us;
    struct cluster_batch_id batch_id;
};

/* The next stretch of a message's padding, `size` bytes at most. */
static struct slice padding(size_t id, size_t size)
{
    static char pattern[2 * PADDING_PERIOD];
    if (!pattern[0])
        for (size_t i = 0; i < sizeof(pattern); i++)
            pattern[i] = (char)(1 + i % PADDING_PERIOD * (i % PADDING_PERIOD) % 251);
    return (struct slice){pattern + id % PADDING_PERIOD, MIN(size, PADDING_PERIOD)};
}

static struct buffer encode_padded(size_t number, size_t id, size_t size)
{
    struct buffer out = {0};
    buffer_reserve(&out, sizeof(uint32_t) + size);
    encode_u32(&out, (uint32_t)number);
    for (; size > 0; size -= padding(id, size).size)
        buffer_append(&out, padding(id, size));
    return out;
}

static bool is_padding(struct slice bytes, size_t id, size_t size)
{
    if (bytes.size != size)
        return false;
    while (bytes.size > 0) {
        struct slice expected = padding(id, bytes.size);
        if (!slice_equal(slice_take(&bytes, expected.size), expected))
            return false;
    }
    return true;
}

static size_t deliver(struct process *process, struct sim_message *message, uint64_t made_us)
{
    size_t count = 0;
    struct sim_client *client;
    for (size_t i = 0; (client = pointers_at(&process->clients, i)); i++) {
        if (client->since_us > made_us)
            continue;
        checker_on_delivery(client, message);
        pointers_push(&client->unread, message);
        count++;
    }
    return count;
}

static void run_batch(struct process *process, const struct job *job)
{
    struct sim_message *message = job->message;
    size_t count = deliver(process, message, job->made_us);
    sim_trace(process, "runs %s#%zu for %zu%s", message->origin->name, message->sequence, count,
              job->batch_id.wants_answer ? " and answers" : "");
    checker_on_run(process, message, count);

    /* An answer says whose it is, which lets the checker tell who was left out. */
    struct buffer answer = {0};
    if (job->batch_id.wants_answer) {
        answer = encode_padded(count, message->id, message->answer_size);
        encode_u32(&answer, (uint32_t)process->id);
    }
    cluster_answer(process->cluster, job->batch_id, buffer_slice(&answer));
    buffer_fini(&answer);
}

static void disconnect_until(struct process *process, uint64_t until_us)
{
    struct sim_client *client;
    for (size_t i = 0; (client = pointers_at(&process->sim->clients, i)); i++) {
        if (client->process == process && client->is_connected && client->since_us <= until_us) {
            checker_on_disconnect(client);
            sim_unsubscribe(client);
        }
    }
}

static void run_next_job(struct process *process)
{
    struct job job = *(struct job *)ring_at(&process->jobs, 0);
    ring_pop(&process->jobs);
    if (job.message) {
        run_batch(process, &job);
    } else {
        process->waiting_losses--;
        disconnect_until(process, job.made_us);
    }
}

void application_work(struct process *process)
{
    const struct job *next;
    while ((next = ring_at(&process->jobs, 0)) && next->due_us <= process->sim->now_us)
        run_next_job(process);
}

static void on_job_due(void *subject)
{
    process_wake(subject);
}

static void add_job(struct process *process, struct job job)
{
    uint64_t work_us = sim_settings(process->sim, process->node)->work_us;
    job.due_us = process->sim->now_us + work_us;
    *(struct job *)ring_push(&process->jobs) = job;
    if (work_us > 0)
        sim_schedule(process->sim, work_us, on_job_due, process);
    else
        application_work(process);
}

static void on_batch(void *context, struct blob *batch, uint64_t made_us,
                     struct cluster_batch_id batch_id)
{
    struct process *process = context;
    struct decoder in = {.rest = batch->bytes};
    struct sim_message *message = pointers_at(&process->sim->messages, decode_u32(&in));
    if (!message || !is_padding(in.rest, message->id, message->size))
        checker_fail(process, "integrity: was given a call that nobody made");
    checker_on_arrival(process, message);
    add_job(process, (struct job){.message = message, .made_us = made_us, .batch_id = batch_id});
}

static void on_loss(void *context, uint64_t until_us)
{
    struct process *process = context;
    checker_on_loss(process);
    process->waiting_losses++;
    add_job(process, (struct job){.made_us = until_us});
}

static void on_answer(void *context, void *token, struct slice answer)
{
    struct process *process = context;
    struct sim_message *message = token;
    struct decoder in = {.rest = answer};
    size_t count = decode_u32(&in);
    struct slice padded = decode_raw(&in, message->answer_size);
    struct process *member = pointers_at(&process->sim->processes, decode_u32(&in));
    if (in.failed || in.rest.size > 0 || !member ||
        !is_padding(padded, message->id, message->answer_size))
        checker_fail(process, "integrity: was given an answer that nobody gave");
    checker_on_answer(message, member, count);
    message->count += count;
}

static void on_settled(void *context, void *token)
{
    struct process *process = context;
    struct sim_message *message = token;
    message->answered_step = ++process->sim->step;
    message->reply_us = process->sim->now_us - message->sent_us;
    sim_trace(process, "replies %zu to #%zu", message->count, message->sequence);
    checker_on_reply(message);
    process->answered_count++;
    process->answered_us = process->sim->now_us;
    process->unanswered_bytes -= message->size;
}

static bool has_subscribers(void *context)
{
    const struct process *process = context;
    return process->clients.count > 0;
}

static bool is_congested(void *context)
{
    const struct process *process = context;
    return sim_settings(process->sim, process->node)->is_congested;
}

struct cluster_application application_for(struct process *process)
{
    return (struct cluster_application){process, on_batch,        on_answer,   on_settled,
                                        on_loss, has_subscribers, is_congested};
}

void application_init(struct process *process)
{
    process->clients = RING_OF(void *);
    process->messages = RING_OF(void *);
    process->jobs = RING_OF(struct job);
}

void application_close_clients(struct process *process)
{
    while (process->clients.count > 0)
        sim_unsubscribe(pointers_at(&process->clients, 0));
}

void application_stop(struct process *process)
{
    application_close_clients(process);
    ring_fini(&process->clients);
    ring_fini(&process->jobs);
}

struct sim_client *sim_subscribe(struct sim *sim, enum node node)
{
    CHECK(sim_is_serving(sim, node));
    struct process *process = sim->hosts[node].process;
    struct sim_client *client = NEW(struct sim_client);
    *client = (struct sim_client){
        .process = process,
        .id = sim->clients.count,
        .is_connected = true,
        .since_us = process_now_us(process),
        .since_step = ++sim->step,
        .unread = RING_OF(void *),
        .due = RING_OF(size_t),
    };
    pointers_push(&sim->clients, client);
    pointers_push(&process->clients, client);
    sim_trace(process, "subscribes client %zu", client->id);
    return client;
}

void sim_unsubscribe(struct sim_client *client)
{
    sim_trace(client->process, "closes client %zu", client->id);
    client->is_connected = false;
    pointers_remove(&client->process->clients, client);
}

const struct sim_message *sim_next_message(struct sim_client *client)
{
    const struct sim_message *message = pointers_at(&client->unread, 0);
    if (message)
        ring_pop(&client->unread);
    return message;
}

const struct sim_message *sim_publish_sized(struct sim *sim, enum node node, size_t size,
                                            size_t answer_size)
{
    CHECK(sim_is_serving(sim, node));
    struct process *process = sim->hosts[node].process;
    /* A publish reaches a busy worker behind the tasks that it has already been given. */
    while (process->waiting_losses > 0)
        run_next_job(process);
    struct sim_message *message = NEW(struct sim_message);
    *message = (struct sim_message){
        .origin = process,
        .id = sim->messages.count,
        .sequence = process->messages.count,
        .size = size,
        .answer_size = answer_size,
        .max_reply_us = sim->expectations.max_reply_us,
        .sent_us = sim->now_us,
        .sent_step = ++sim->step,
    };
    pointers_push(&sim->messages, message);
    pointers_push(&process->messages, message);
    process->unanswered_bytes += size;
    sim_trace(process, "publishes #%zu, %zu bytes, answers of %zu", message->sequence, size,
              answer_size);
    checker_on_publish(message);
    message->count = deliver(process, message, UINT64_MAX);

    struct buffer bytes = encode_padded(message->id, message->id, size);
    struct blob *batch = blob_from_buffer(&bytes);
    cluster_send_batch(process->cluster, batch, message, process_wake(process));
    blob_unref(batch);
    return message;
}

const struct sim_message *sim_publish(struct sim *sim, enum node node)
{
    return sim_publish_sized(sim, node, 0, 0);
}

const struct sim_message *sim_publish_and_wait(struct sim *sim, enum node node)
{
    const struct sim_message *message = sim_publish(sim, node);
    while (!message->answered_step)
        sim_advance_us(sim, 100);
    return message;
}
