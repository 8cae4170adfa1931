#include "tests/sim/trouble.h"

#include "tests/sim/world.h"

void trouble_start_node(struct traffic *traffic, enum node node, unsigned seeds)
{
    struct sim *sim = traffic->sim;
    if (sim_chance(sim, 30))
        sim_move(sim, node);
    sim_settings(sim, node)->seeds = seeds;
    sim_start(sim, node);
}

void trouble_stop_node(struct sim *sim, enum node node)
{
    if (sim_is_serving(sim, node) && sim_chance(sim, 50))
        sim_leave(sim, node);
    else
        sim_crash(sim, node);
}

void trouble_outrun_and_stop(struct traffic *traffic, enum node node, enum node other)
{
    struct sim *sim = traffic->sim;
    uint64_t how = sim_random(sim, 4);
    if (how == 0)
        sim_freeze(sim, other);
    else if (how == 1)
        sim_isolate(sim, node);
    else if (how == 2)
        sim_partition(sim, node, other);
    for (enum link_kind kind = LINK_DIRECT; how == 3 && kind <= LINK_BROADCAST; kind++) {
        sim_reset_link(sim, node, other, kind);
        sim_reset_link(sim, other, node, kind);
    }
    for (uint64_t left = sim_between(sim, 1, 4); left > 0 && sim_is_serving(sim, node); left--) {
        traffic_publish(traffic, node, 0, 0);
        traffic_run_ms(traffic, sim_random(sim, how == 3 ? 2 : 3 * MEMBER_TIMEOUT_MS / 2));
    }
    if (sim_is_running(sim, node) && sim_chance(sim, 20))
        sim_power_off(sim, node);
    else if (sim_is_running(sim, node))
        trouble_stop_node(sim, node);
}

void trouble_sicken(struct traffic *traffic, enum node node)
{
    struct sim *sim = traffic->sim;
    uint64_t illness = sim_random(sim, 6);
    sim_trace(sim->hosts[node].process, "gets illness %d", (int)illness);
    if (illness == 0)
        sim_freeze(sim, node);
    else if (illness == 1)
        sim_isolate(sim, node);
    for (enum node other = 0; other < traffic->node_count; other++) {
        sim_route(sim, other, node)->is_cut |= illness == 2;
        sim_route(sim, node, other)->is_cut |= illness == 3;
        sim_route(sim, other, node)->drop_percent = illness == 4 ? 100 : 0;
        sim_route(sim, node, other)->delay_us = illness == 5 ? 3 * MEMBER_TIMEOUT_US : 0;
    }
}

static void spoil_route(struct sim *sim, enum node from, enum node to)
{
    struct sim_route *route = sim_route(sim, from, to);
    route->is_cut |= sim_chance(sim, 25);
    route->drop_percent = sim_chance(sim, 50) ? (unsigned)sim_random(sim, 60) : 0;
    route->repeat_percent = sim_chance(sim, 50) ? (unsigned)sim_random(sim, 60) : 0;
    route->delay_us = sim_random(sim, sim_chance(sim, 25) ? 2 * MEMBER_TIMEOUT_US : 20000);
    if (sim->hosts[from].process)
        sim_trace(sim->hosts[from].process, "to %c: cut %d, drops %u%%, repeats %u%%, %u us late",
                  'a' + to, route->is_cut, route->drop_percent, route->repeat_percent,
                  (unsigned)route->delay_us);
}

void trouble_wreak_havoc(struct traffic *traffic, bool may_stop)
{
    struct sim *sim = traffic->sim;
    enum node node = traffic_pick_node(traffic);
    enum node other = traffic_pick_other(traffic, node);
    if (!sim_is_running(sim, node)) {
        trouble_start_node(traffic, node, traffic_all_nodes(traffic));
        return;
    }
    switch (sim_random(sim, 10)) {
    case 0:
        if (may_stop && sim_is_running(sim, other) && sim_chance(sim, 50))
            trouble_outrun_and_stop(traffic, node, other);
        else if (may_stop)
            trouble_stop_node(sim, node);
        break;
    case 1:
        trouble_sicken(traffic, node);
        break;
    case 2:
        sim_trace(sim->hosts[node].process, "is cut off from %c", 'a' + other);
        sim_partition(sim, node, other);
        break;
    case 3:
        (sim_chance(sim, 75) ? sim_reset_link : sim_forget_link)(
            sim, node, other, sim_chance(sim, 50) ? LINK_DIRECT : LINK_BROADCAST);
        break;
    case 4:
        sim_settings(sim, node)->is_congested = sim_chance(sim, 70);
        sim_settings(sim, node)->work_us = sim_random(sim, sim_chance(sim, 30) ? 1500000 : 50000);
        sim_trace(sim->hosts[node].process, "slows down");
        break;
    case 5:
        sim_trace(sim->hosts[node].process, "and all others are healed");
        sim_heal(sim);
        break;
    case 6:
        spoil_route(sim, other, node);
        spoil_route(sim, node, other);
        break;
    default:
        spoil_route(sim, node, other);
    }
}

void trouble_outlast_patience(struct traffic *traffic)
{
    struct sim *sim = traffic->sim;
    enum node node = traffic_pick_node(traffic);
    if (sim_is_running(sim, node) && sim_chance(sim, 70))
        trouble_sicken(traffic, node);
    uint64_t duration_ms = sim_between(sim, MINUTE_MS - 2000, MINUTE_MS + 5000);
    uint64_t quiet_ms = sim_chance(sim, 50) ? duration_ms / 2 : 0;
    sim_advance_ms(sim, quiet_ms);
    traffic_run_ms(traffic, duration_ms - quiet_ms);
}
