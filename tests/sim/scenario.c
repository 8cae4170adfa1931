#include "tests/sim/scenario.h"

#include "tests/sim/jobs.h"
#include "tests/sim/resume/subscribers.h"
#include "tests/sim/trouble.h"
#include "tests/sim/world.h"

/* Enough for a node to join, and for a member that is only short of a frame to be sent it again. */
#define CALM_MS 600
#define PROMPT_US (50 * MILLISECOND_US)

static unsigned count_serving(const struct traffic *traffic)
{
    unsigned count = 0;
    for (enum node node = 0; node < traffic->node_count; node++)
        count += sim_is_serving(traffic->sim, node);
    return count;
}

/* Some node must be serving. */
static enum node pick_serving(struct traffic *traffic)
{
    enum node node = traffic_pick_node(traffic);
    while (!sim_is_serving(traffic->sim, node))
        node = traffic_pick_node(traffic);
    return node;
}

/* All of the nodes, or one that is running, though it may still be joining itself. */
static unsigned pick_seeds(struct traffic *traffic)
{
    enum node node = traffic_pick_node(traffic);
    bool is_live =
        sim_is_running(traffic->sim, node) && !traffic->sim->hosts[node].process->is_leaving;
    return is_live ? 1U << node : traffic_all_nodes(traffic);
}

/* Starts the nodes that are down, or some of them. */
static void scale_up(struct traffic *traffic)
{
    struct sim *sim = traffic->sim;
    for (enum node node = 0; node < traffic->node_count; node++) {
        if (sim_is_running(sim, node) || sim_chance(sim, 30))
            continue;
        trouble_start_node(traffic, node, pick_seeds(traffic));
        traffic_run_ms(traffic, sim_random(sim, 3));
    }
    traffic_run_ms(traffic, 10);
}

/* As the first node of a cluster does: the others have to find it. */
static void restart_without_seeds(struct traffic *traffic, enum node node)
{
    sim_crash(traffic->sim, node);
    traffic_run_ms(traffic, sim_random(traffic->sim, CALM_MS));
    sim_settings(traffic->sim, node)->seeds = 0;
    sim_start(traffic->sim, node);
    scale_up(traffic);
}

static void operate(struct traffic *traffic)
{
    struct sim *sim = traffic->sim;
    while (count_serving(traffic) == 0)
        traffic_run_ms(traffic, 10);
    enum node node = pick_serving(traffic);
    switch (sim_random(sim, 5)) {
    case 0:
        sim_freeze(sim, node);
        traffic_run_ms(traffic, sim_random(sim, MEMBER_TIMEOUT_MS * 3 / 4));
        sim_thaw(sim, node);
        break;
    case 1:
        sim_route(sim, node, traffic_pick_other(traffic, node))->drop_next = 1;
        traffic_run_ms(traffic, CALM_MS);
        memset(sim->routes, 0, sizeof(sim->routes));
        break;
    case 2:
        restart_without_seeds(traffic, node);
        break;
    default:
        if (count_serving(traffic) > 1 && sim_chance(sim, 70))
            trouble_stop_node(sim, node);
        traffic_run_ms(traffic, sim_random(sim, sim_chance(sim, 50) ? 3 : CALM_MS));
        scale_up(traffic);
    }
    traffic_run_ms(traffic, CALM_MS);
}

/* Scaling, restarts, kills, short freezes and single lost frames: clients must notice nothing. */
static void run_operations(struct traffic *traffic)
{
    struct sim *sim = traffic->sim;
    *sim_expect(sim) = (struct sim_expectations){
        .no_disconnects = true, .all_in_step = true, .max_reply_us = MEMBER_TIMEOUT_US};
    for (uint64_t left = sim_between(sim, 1, traffic->node_count); left > 0; left--) {
        enum node node = traffic_pick_node(traffic);
        if (!sim_is_running(sim, node))
            trouble_start_node(traffic, node, pick_seeds(traffic));
        traffic_run_ms(traffic, sim_random(sim, sim_chance(sim, 50) ? 2 : 300));
    }
    for (uint64_t left = sim_between(sim, 2, 6); left > 0; left--)
        operate(traffic);
}

/* A link that was all but given up may still be replaced just after it has come back. */
static void settle_for_good(struct traffic *traffic)
{
    sim_settle(traffic->sim);
    traffic_run_ms(traffic, CALM_MS);
    sim_settle(traffic->sim);
}

/* One member at a time is ill for some seconds: it delays replies once, and loses nothing. */
static void run_illnesses(struct traffic *traffic)
{
    struct sim *sim = traffic->sim;
    sim_start_cluster(sim, traffic->node_count);
    for (uint64_t left = sim_between(sim, 1, 2); left > 0; left--) {
        *sim_expect(sim) =
            (struct sim_expectations){.no_disconnects = true, .max_reply_us = MEMBER_TIMEOUT_US};
        traffic_run_ms(traffic, sim_random(sim, CALM_MS));
        trouble_sicken(traffic, traffic_pick_node(traffic));
        traffic_run_ms(traffic, 2 * MEMBER_TIMEOUT_MS);
        sim_expect(sim)->max_reply_us = PROMPT_US;
        traffic_run_ms(traffic, sim_random(sim, sim_chance(sim, 20) ? 12000 : 2000));
        sim_advance_us(sim, 2 * PROMPT_US);
        /* Its connections come back one by one, so for a while it is slow rather than ill. */
        sim_expect(sim)->max_reply_us = 0;
        sim_heal(sim);
        traffic_run_ms(traffic, CALM_MS);
        settle_for_good(traffic);
    }
}

/* A member is given up, which closes the subscribers that were there, and returns. */
static void run_absence(struct traffic *traffic)
{
    struct sim *sim = traffic->sim;
    traffic->large_bytes = 0;
    sim_start_cluster(sim, traffic->node_count);
    traffic_run_ms(traffic, CALM_MS);
    sim_settle(sim);
    trouble_sicken(traffic, traffic_pick_node(traffic));
    sim_advance_ms(sim, MINUTE_MS / 2);
    traffic_run_ms(traffic, sim_between(sim, MINUTE_MS / 2 - 1000, MINUTE_MS * 2 / 3));
    sim_heal(sim);
}

/* Anything at any time. Messages can be lost, and subscribers cut off, only with a log that is too
 * small, an origin that ends, a partition that outlasts a minute, or one that a node starts in. */
static void run_havoc(struct traffic *traffic, bool may_lose)
{
    struct sim *sim = traffic->sim;
    sim_expect(sim)->no_disconnects = !may_lose;
    for (enum node node = 0; node < traffic->node_count; node++)
        if (may_lose && sim_chance(sim, 50))
            sim_settings(sim, node)->replay_log_size = sim_between(sim, 1, 64) * 256;
    if (sim_chance(sim, 70))
        sim_start_cluster(sim, traffic->node_count);
    else
        sim_expect(sim)->may_start_alone = true;

    bool has_long_waits = may_lose && sim_chance(sim, 60 / traffic->node_count);
    for (uint64_t left = sim_between(sim, 4, 24); left > 0; left--) {
        trouble_wreak_havoc(traffic, may_lose);
        if (has_long_waits && sim_chance(sim, 10))
            trouble_outlast_patience(traffic);
        else
            traffic_run_ms(traffic, sim_random(sim, sim_chance(sim, 30) ? 2000 : 50));
    }
    sim_heal(sim);
    traffic_run_ms(traffic, CALM_MS);
}

/* Leaves orders at every stage of their way. */
static void rush_orders(struct traffic *traffic)
{
    for (int wave = 0; wave < 4; wave++) {
        for (enum node node = 0; node < traffic->node_count; node++)
            if (sim_is_serving(traffic->sim, node))
                jobs_act(traffic->sim, node);
        sim_advance_us(traffic->sim, sim_random(traffic->sim, MILLISECOND_US / 2));
    }
}

/* A node ends while orders and answers are on their way, which havoc seldom brings about. */
static void run_restarts_amid_orders(struct traffic *traffic)
{
    struct sim *sim = traffic->sim;
    sim_start_cluster(sim, traffic->node_count);
    for (uint64_t left = sim_between(sim, 1, 3); left > 0; left--) {
        enum node node = sim_chance(sim, 50) ? NODE_A : traffic_pick_node(traffic);
        traffic_run_ms(traffic, CALM_MS);
        sim_route(sim, NODE_A, traffic_pick_other(traffic, NODE_A))->is_cut = sim_chance(sim, 50);
        rush_orders(traffic);
        if (sim_chance(sim, 30))
            traffic_run_ms(traffic, sim_random(sim, 10 * MEMBER_TIMEOUT_MS));
        trouble_stop_node(sim, node);
        while (sim_is_running(sim, node))
            traffic_run_ms(traffic, 50);
        sim_heal(sim);
        traffic_run_ms(traffic, sim_random(sim, sim_chance(sim, 20) ? 8000 : 50));
        trouble_start_node(traffic, node, traffic_all_nodes(traffic));
    }
}

/* Returns the node on which a subscriber is at some stage of resuming, or any if none comes. */
static enum node await_resume(struct traffic *traffic)
{
    struct sim *sim = traffic->sim;
    for (int step = 0; step < 3000 && subscribers_find_resuming(sim) == MAX_NODES; step++) {
        sim_advance_us(sim, 100);
        if (step % 100 == 99)
            traffic_run_ms(traffic, 1);
    }
    enum node node = subscribers_find_resuming(sim);
    sim_advance_us(sim, sim_random(sim, 3 * MILLISECOND_US));
    return node < MAX_NODES ? node : traffic_pick_node(traffic);
}

/* Nodes are restarted one by one, and often something else fails while their subscribers resume. */
static void run_failures_amid_resumes(struct traffic *traffic)
{
    struct sim *sim = traffic->sim;
    sim_start_cluster(sim, traffic->node_count);
    for (uint64_t left = sim_between(sim, 1, 4); left > 0; left--) {
        traffic_run_ms(traffic, sim_random(sim, 3000));
        enum node node = traffic_pick_node(traffic);
        if (sim_is_running(sim, node))
            trouble_stop_node(sim, node);
        if (sim_chance(sim, 50))
            scale_up(traffic);
        enum node resuming = await_resume(traffic);
        node = sim_chance(sim, 50) ? resuming : traffic_pick_node(traffic);
        uint64_t how = sim_is_running(sim, node) ? sim_random(sim, 4) : 3;
        if (how == 0)
            trouble_stop_node(sim, node);
        else if (how == 1)
            trouble_sicken(traffic, node);
        else if (how == 2)
            trouble_wreak_havoc(traffic, true);
        traffic_run_ms(traffic, sim_random(sim, sim_chance(sim, 50) ? 50 : 3000));
        sim_heal(sim);
        scale_up(traffic);
    }
}

/* Once it has settled, a cluster is as good as new whatever it has been through. */
static void check_recovery(struct traffic *traffic)
{
    struct sim *sim = traffic->sim;
    settle_for_good(traffic);
    sim_expect(sim)->all_in_step = true;
    sim_expect(sim)->max_reply_us = PROMPT_US;
    traffic_run_ms(traffic, CALM_MS);
    sim_settle(sim);
    jobs_check_recovery(sim);
    if (sim->subscribers) {
        subscribers_settle(sim);
        if (sim_chance(sim, 20))
            subscribers_check_memory(sim);
        return;
    }
    if (sim_chance(sim, 20 / traffic->node_count))
        sim_check_memory(sim);
}

void scenario_run(struct sim *sim)
{
    struct traffic traffic = {.sim = sim};
    traffic.node_count = (unsigned)sim_between(sim, 2, sim_chance(sim, 15) ? MAX_NODES : 4);
    CHECK(traffic.node_count >= 2);
    traffic.pause_us = sim_between(sim, 10, 200) * MILLISECOND_US;
    if (sim_chance(sim, 20))
        traffic.large_bytes = (sim_chance(sim, 20) ? 16 : 3) * MIB / traffic.node_count;
    for (enum node node = 0; node < traffic.node_count; node++) {
        sim_settings(sim, node)->binds_wildcard = sim_chance(sim, 30);
        sim_settings(sim, node)->gather_us = sim_chance(sim, 25) ? 2 * MILLISECOND_US : 0;
        sim_settings(sim, node)->work_us = sim_chance(sim, 30) ? sim_random(sim, 2000) : 0;
    }

    uint64_t kind = sim_random(sim, 4);
    if (sim->jobs && sim_chance(sim, 30))
        run_restarts_amid_orders(&traffic);
    else if (sim->subscribers && sim_chance(sim, 30))
        run_failures_amid_resumes(&traffic);
    else if (sim_chance(sim, 10 / traffic.node_count))
        run_absence(&traffic);
    else if (kind == 0)
        run_operations(&traffic);
    else if (kind == 1)
        run_illnesses(&traffic);
    else
        run_havoc(&traffic, sim_chance(sim, 75));
    check_recovery(&traffic);
}
