/* Random traffic and faults, with resumable subscribers that come and go. */
#include "tests/sim/resume/subscribers.h"
#include "tests/sim/runs.h"
#include "tests/sim/scenario.h"

static void run(struct sim *sim)
{
    struct resume_settings *settings = subscribers_begin(sim);
    if (sim_chance(sim, 30))
        settings->window_us = sim_between(sim, 3, 8) * SECOND_US;
    if (sim_chance(sim, 30))
        settings->overlap_us = 400 * MILLISECOND_US;
    if (sim_chance(sim, 20))
        settings->max_size = sim_between(sim, 2, 64) * KIB;
    subscribers_add_random(sim);
    scenario_run(sim);
}

int main(int count UNUSED, char **arguments)
{
    return runs_main(arguments[0], 300, run);
}
