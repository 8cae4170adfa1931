#include "server/commands/held_jobs.h"

#include "common/memory.h"
#include "server/commands/services.h"
#include "server/commands/undo.h"

#define CHECK_PERIOD_MS 10

struct held_job {
    uint64_t number; /* of its request */
    uint64_t end;
};

struct held_jobs {
    uv_timer_t timer;
    struct ring jobs; /* oldest first */
};

static void tell_store(const struct client *client, enum request_flag flag,
                       const struct held_job *job)
{
    struct buffer contents = {0};
    encode_u64(&contents, job->number);
    undo_for_held_job(services_of(client)->store, flag, &contents);
}

static void release_written(const struct client *client)
{
    struct ring *jobs = &client->held_jobs->jobs;
    uint64_t transmitted = connection_transmitted(&client->connection);
    for (const struct held_job *job; (job = ring_at(jobs, 0)) && job->end <= transmitted;
         ring_pop(jobs))
        tell_store(client, REQUEST_RELEASE, job);
}

void held_jobs_end(struct client *client)
{
    struct held_jobs *held = client->held_jobs;
    if (!held)
        return;
    release_written(client);
    for (size_t i = held->jobs.count; i-- > 0;)
        tell_store(client, REQUEST_RETURN, ring_at(&held->jobs, i));
    ring_fini(&held->jobs);
    uv_close((uv_handle_t *)&held->timer, (uv_close_cb)free);
    client->held_jobs = NULL;
}

static void on_timer(uv_timer_t *timer)
{
    struct client *client = timer->data;
    release_written(client);
    if (client->held_jobs->jobs.count == 0)
        held_jobs_end(client);
}

void held_jobs_add(struct client *client, const struct wire_response *response, struct slice job,
                   uint64_t end)
{
    if (!client->held_jobs) {
        struct held_jobs *held = client->held_jobs = NEW(struct held_jobs);
        held->jobs = RING_OF(struct held_job);
        uv_timer_init(&client->set->net.loop->uv, &held->timer);
        held->timer.data = client;
        uv_timer_start(&held->timer, on_timer, CHECK_PERIOD_MS, CHECK_PERIOD_MS);
    }
    *(struct held_job *)ring_push(&client->held_jobs->jobs) =
        (struct held_job){response->number, end};

    struct buffer replies = {0}, contents = {0};
    encode_bytes(&replies, job);
    message_put_response(&contents, &(struct wire_response){.number = response->number,
                                                            .replies = buffer_slice(&replies),
                                                            .pop = response->pop});
    buffer_fini(&replies);
    undo_for_held_job(services_of(client)->store, REQUEST_HOLD, &contents);
}
