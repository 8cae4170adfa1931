#include "tests/sim/resume/subscribers.h"

#include "common/memory.h"
#include "tests/sim/checker.h"
#include "tests/sim/resume/deliveries.h"
#include "tests/sim/resume/stream.h"

/* Longer than any absence, stall or unnoticed break of a random subscriber. */
#define MAX_RETURN_US (20 * SECOND_US)

struct resume_settings *subscribers_begin(struct sim *sim)
{
    if (sim->subscribers)
        return &sim->subscribers->settings;
    struct subscribers *all = sim->subscribers = NEW(struct subscribers);
    all->settings = (struct resume_settings){30 * SECOND_US, SECOND_US, 256 * MIB, 0};
    all->publications = all->workers = all->streams = RING_OF(void *);
    return &all->settings;
}

void subscribers_free(struct sim *sim)
{
    struct subscribers *all = sim->subscribers;
    struct publication *publication;
    for (size_t i = 0; (publication = pointers_at(&all->publications, i)); i++) {
        blob_unref(publication->bulks);
        free(publication);
    }
    for (size_t i = 0; i < all->streams.count; i++)
        stream_free(pointers_at(&all->streams, i));
    for (size_t i = 0; i < all->workers.count; i++)
        ring_fini(&((struct worker *)pointers_at(&all->workers, i))->made_us);
    const struct process *process;
    for (size_t i = 0; (process = pointers_at(&sim->processes, i)); i++) {
        ring_fini(&process->server->last_run);
        free(process->server);
    }
    ring_fini(&all->publications);
    ring_fini(&all->streams);
    ring_fini(&all->workers);
    free(all);
}

uint64_t subscribers_total(const struct sim *sim, enum stat_id stat)
{
    uint64_t total = 0;
    const struct process *process;
    for (size_t i = 0; (process = pointers_at(&sim->processes, i)); i++)
        total += stats_total(&process->server->stats_set, stat);
    return total;
}

enum node subscribers_find_resuming(const struct sim *sim)
{
    for (size_t i = 0; i < sim->subscribers->count; i++) {
        const struct stream *stream = sim->subscribers->each[i].stream;
        if (stream && stream->endpoint.requested)
            return process_of(stream)->node;
    }
    return MAX_NODES;
}

static bool has_caught_up(const struct sim_subscriber *subscriber)
{
    const struct stream *stream = subscriber->stream;
    return stream && !stream->is_broken && !subscriber->is_quitting && !subscriber->unconfirmed &&
           (subscriber->subscribed == subscriber->wanted || !subscriber->is_random) &&
           !stream->endpoint.requested && !stream->endpoint.is_finishing &&
           stream->read == stream->sent.count;
}

static void settle(const struct sim_subscriber *subscriber)
{
    struct sim *sim = subscriber->sim;
    uint64_t settled_us = sim->now_us;
    for (uint64_t seen_us = settled_us; subscriber->stream || subscriber->is_random;
         sim_advance_ms(sim, 20)) {
        if (!has_caught_up(subscriber)) {
            if (sim->now_us > seen_us + MAX_RETURN_US)
                checker_fail(pointers_at(&sim->processes, 0), "convergence: %s does not catch up",
                             subscriber->name);
        } else if (deliveries_are_awaited(subscriber, sim->now_us - settled_us)) {
            seen_us = sim->now_us;
        } else {
            return;
        }
    }
}

static bool is_any_node_serving(const struct sim *sim)
{
    for (enum node node = 0; node < MAX_NODES; node++)
        if (sim_is_serving(sim, node))
            return true;
    return false;
}

void subscribers_settle(struct sim *sim)
{
    sim->subscribers->are_settling = true;
    for (size_t i = 0; i < sim->subscribers->count && is_any_node_serving(sim); i++)
        settle(&sim->subscribers->each[i]);
    sim->subscribers->are_settling = false;
}

static bool is_any_stream_open(const struct sim *sim)
{
    const struct worker *worker;
    for (size_t i = 0; (worker = pointers_at(&sim->subscribers->workers, i)); i++)
        if (worker->streams.count > 0)
            return true;
    return false;
}

void subscribers_check_memory(struct sim *sim)
{
    static const enum stat_id gauges[] = {STAT_RESUME_SUBSCRIBERS, STAT_RESUME_SUBSCRIPTIONS,
                                          STAT_RESUME_ABSENT, STAT_RESUME_MEMORY, STAT_NAME_MEMORY};
    for (size_t i = 0; i < sim->subscribers->count; i++) {
        struct sim_subscriber *subscriber = &sim->subscribers->each[i];
        subscriber->is_random = false;
        if (subscriber->stream)
            subscriber_reset(subscriber);
    }
    while (is_any_stream_open(sim))
        sim_advance_ms(sim, 10);
    /* The last frames of a node that has ended may speak of a session late. */
    uint64_t patience_us = sim->subscribers->settings.window_us + 2 * MEMBER_TIMEOUT_US;
    do
        sim_advance_us(sim, patience_us);
    while (sim->last_words_us + patience_us > sim->now_us);
    for (enum node node = 0; node < MAX_NODES; node++) {
        const struct process *process = sim->hosts[node].process;
        for (size_t i = 0; i < COUNT_OF(gauges) && sim_is_running(sim, node); i++)
            if (stats_total(&process->server->stats_set, gauges[i]) != 0)
                checker_fail(process, "bounds: after the window, %s is not zero",
                             stat_descriptions[gauges[i]].info_field);
    }
}
