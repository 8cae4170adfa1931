#include "tests/sim/traffic.h"

#include "tests/sim/jobs.h"
#include "tests/sim/resume/subscribers.h"

#define MAX_CLIENTS_PER_NODE 3
/* A long wait gets no more actions than this, so that it costs little. */
#define MAX_ACTIONS 100

enum node traffic_pick_node(struct traffic *traffic)
{
    return (enum node)sim_random(traffic->sim, traffic->node_count);
}

enum node traffic_pick_other(struct traffic *traffic, enum node node)
{
    return (enum node)((node + sim_between(traffic->sim, 1, traffic->node_count - 1)) %
                       traffic->node_count);
}

unsigned traffic_all_nodes(const struct traffic *traffic)
{
    return (1U << traffic->node_count) - 1;
}

static size_t pick_size(struct traffic *traffic)
{
    struct sim *sim = traffic->sim;
    if (traffic->large_bytes == 0 || !sim_chance(sim, 5))
        return sim_random(sim, sim_chance(sim, 10) ? 3000 : 50);
    size_t size = 1 + sim_random(sim, traffic->large_bytes);
    traffic->large_bytes -= size;
    return size;
}

void traffic_publish(struct traffic *traffic, enum node node, size_t size, size_t answer_size)
{
    struct sim *sim = traffic->sim;
    if (sim->subscribers)
        subscribers_publish(sim, node, (enum sim_topic)sim_random(sim, PATTERN_A), size);
    else
        sim_publish_sized(sim, node, size, answer_size);
}

static void publish(struct traffic *traffic, enum node node)
{
    struct sim *sim = traffic->sim;
    for (uint64_t burst = sim_chance(sim, 10) ? 1 + sim_random(sim, 8) : 1; burst > 0; burst--) {
        size_t size = pick_size(traffic);
        traffic_publish(traffic, node, size, sim_chance(sim, 20) ? pick_size(traffic) : 0);
    }
}

static void act(struct traffic *traffic)
{
    struct sim *sim = traffic->sim;
    enum node node = traffic_pick_node(traffic);
    if (!sim_is_serving(sim, node))
        return;
    if (sim->subscribers) {
        subscribers_act(sim);
        publish(traffic, node);
        return;
    }
    jobs_act(sim, node);
    const struct ring *clients = &sim->hosts[node].process->clients;
    if (sim_chance(sim, clients->count == 0 ? 50 : 85))
        publish(traffic, node);
    else if (clients->count <= sim_random(sim, MAX_CLIENTS_PER_NODE))
        sim_subscribe(sim, node);
    else
        sim_unsubscribe(pointers_at(clients, sim_random(sim, clients->count)));
}

void traffic_run_ms(struct traffic *traffic, uint64_t duration_ms)
{
    struct sim *sim = traffic->sim;
    uint64_t left_us = duration_ms * MILLISECOND_US;
    uint64_t longest_us = MAX(traffic->pause_us, 4 * left_us / MAX_ACTIONS);
    while (left_us > 0) {
        /* Half of the actions follow the last within a round trip, where the races are. */
        uint64_t pause_us = sim_random(sim, sim_chance(sim, 50) ? 400 : longest_us);
        pause_us = MIN(pause_us, left_us);
        sim_advance_us(sim, pause_us);
        left_us -= pause_us;
        act(traffic);
    }
}
