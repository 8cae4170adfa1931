#include "tests/sim/resume/subscriber.h"

#include "tests/sim/resume/claims.h"
#include "tests/sim/resume/stream.h"
#include "tests/sim/resume/topics.h"

#define RETRY_US (50 * MILLISECOND_US)

struct sim_subscriber *subscriber_new(struct sim *sim)
{
    CHECK(sim->subscribers->count < MAX_SUBSCRIBERS);
    struct sim_subscriber *subscriber = &sim->subscribers->each[sim->subscribers->count];
    subscriber->sim = sim;
    subscriber->id = sim->subscribers->count++;
    snprintf(subscriber->name, sizeof(subscriber->name), "s%u", (unsigned)subscriber->id);
    return subscriber;
}

void subscriber_connect(struct sim_subscriber *subscriber, enum node node)
{
    struct sim *sim = subscriber->sim;
    CHECK(!subscriber->stream && sim_is_serving(sim, node));
    struct server *server = sim->hosts[node].process->server;
    struct worker *worker = &server->workers[sim_random(sim, server->stats_set.count)];
    subscriber->stream = stream_new(subscriber, worker);
    sim_trace(server->process, "w%zu accepts %s as stream %zu", worker->id, subscriber->name,
              subscriber->stream->id);
}

bool subscriber_is_connected(const struct sim_subscriber *subscriber)
{
    return subscriber->stream != NULL;
}

void subscriber_subscribe(struct sim_subscriber *subscriber, unsigned topics)
{
    subscriber->wanted |= topics;
    subscriber->subscribed |= topics;
    subscriber->unconfirmed |= topics;
    for (enum topic_kind kind = 0; kind < TOPIC_KINDS; kind++)
        if (topics & topics_of_kind(kind))
            stream_command(subscriber->stream,
                           (struct sim_command){SIM_SUBSCRIBE, topics & topics_of_kind(kind), 0});
}

void subscriber_unsubscribe(struct sim_subscriber *subscriber, unsigned topics)
{
    subscriber->wanted &= ~topics;
    subscriber->subscribed &= ~topics;
    subscriber->unconfirmed |= topics;
    claims_on_waiver(subscriber, topics);
    stream_command(subscriber->stream, (struct sim_command){SIM_UNSUBSCRIBE, topics, 0});
}

void subscriber_quit(struct sim_subscriber *subscriber)
{
    subscriber->is_quitting = true;
    claims_on_waiver(subscriber, ~0U);
    stream_command(subscriber->stream, (struct sim_command){SIM_QUIT, ~0U, 0});
}

void subscriber_stall(struct sim_subscriber *subscriber, uint64_t duration_us)
{
    subscriber->stalled_until_us = subscriber->sim->now_us + duration_us;
    stream_wake_reader(subscriber->stream, duration_us);
}

size_t subscriber_count(const struct sim_subscriber *subscriber,
                        const struct publication *publication)
{
    size_t count = 0;
    FOR_EACH_TOPIC (topic, publication->topics)
        count += publication->readings[subscriber->id][topic].count;
    return count;
}

static unsigned pick_topics(struct sim *sim, unsigned among)
{
    return among & (unsigned)sim_random(sim, ONLY(SIM_TOPICS));
}

static void on_rest_due(void *context)
{
    struct sim_subscriber *subscriber = context;
    if (subscriber->stream && !subscriber->is_quitting)
        subscriber_subscribe(subscriber, subscriber->wanted & ~subscriber->subscribed);
}

static void on_return_due(void *context)
{
    struct sim_subscriber *subscriber = context;
    struct sim *sim = subscriber->sim;
    if (subscriber->stream || !subscriber->is_random)
        return;
    enum node serving[MAX_NODES];
    size_t count = 0;
    for (enum node node = 0; node < MAX_NODES; node++)
        if (sim_is_serving(sim, node))
            serving[count++] = node;
    if (count == 0) {
        sim_schedule(sim, RETRY_US, on_return_due, subscriber);
        return;
    }
    subscriber_connect(subscriber, serving[sim_random(sim, count)]);
    subscriber->close_delay_us = sim_chance(sim, 50) ? sim_random(sim, SECOND_US / 4) : 0;
    subscriber_subscribe(subscriber, sim_chance(sim, 50) ? pick_topics(sim, subscriber->wanted)
                                                         : subscriber->wanted);
    sim_schedule(sim, sim_random(sim, sim_chance(sim, 80) ? 2 * MILLISECOND_US : SECOND_US),
                 on_rest_due, subscriber);
}

static uint64_t pick_absence_us(struct sim *sim)
{
    if (sim_chance(sim, 50) || sim->subscribers->are_settling)
        return sim_random(sim, 2 * MILLISECOND_US);
    return sim_random(sim, sim_chance(sim, 85) ? SECOND_US / 2 : 8 * SECOND_US);
}

void subscriber_on_close(struct sim_subscriber *subscriber)
{
    subscriber->stream = NULL;
    subscriber->subscribed = subscriber->unconfirmed = 0;
    subscriber->stalled_until_us = 0;
    subscriber->is_quitting = false;
    if (subscriber->is_random)
        sim_schedule(subscriber->sim, pick_absence_us(subscriber->sim), on_return_due, subscriber);
}

void subscribers_add_random(struct sim *sim)
{
    sim->subscribers->action_percent =
        (unsigned)(sim_chance(sim, 40) ? 100 : sim_between(sim, 1, 20));
    for (uint64_t left = sim_between(sim, 1, MAX_SUBSCRIBERS); left > 0; left--) {
        struct sim_subscriber *subscriber = subscriber_new(sim);
        subscriber->is_random = true;
        subscriber->wanted = pick_topics(sim, ~0U) | ONLY(sim_random(sim, SIM_TOPICS));
        subscriber_on_close(subscriber);
    }
}

static void send_any_command(struct sim_subscriber *subscriber)
{
    struct sim *sim = subscriber->sim;
    unsigned topic = ONLY(sim_random(sim, SIM_TOPICS));
    if (subscriber->is_quitting)
        return;
    if (sim_chance(sim, 15))
        subscriber_quit(subscriber);
    else if (!subscriber->unconfirmed)
        (subscriber->subscribed & topic ? subscriber_unsubscribe : subscriber_subscribe)(subscriber,
                                                                                         topic);
}

void subscribers_act(struct sim *sim)
{
    struct sim_subscriber *subscriber =
        &sim->subscribers->each[sim_random(sim, sim->subscribers->count)];
    if (!subscriber->stream || !sim_chance(sim, sim->subscribers->action_percent))
        return;
    /* A balancer cuts the connections of a node that has stopped answering. */
    uint64_t what = process_of(subscriber->stream)->is_frozen ? 0 : sim_random(sim, 24);
    if (what < 2)
        subscriber_reset(subscriber);
    else if (what < 3)
        subscriber_vanish(subscriber, sim_random(sim, 10 * SECOND_US));
    else if (what < 5)
        subscriber_stall(subscriber, sim_random(sim, sim_chance(sim, 70) ? 300000 : 3 * SECOND_US));
    else if (what < 9)
        send_any_command(subscriber);
}
