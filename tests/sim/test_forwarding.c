/* The random scenarios again, with work queues on every node. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/sim/jobs.h"
#include "tests/sim/runs.h"
#include "tests/sim/scenario.h"

/* In memory, so that a commit costs no wait for a disk. */
static char directory[] = "/dev/shm/fanbus-sim-XXXXXX";
static size_t jobs_taken;

static void run_with_queues(struct sim *sim)
{
    jobs_begin(sim);
    scenario_run(sim);
    if (sim_chance(sim, 20))
        jobs_check_absence(sim);
    if (sim_chance(sim, 20))
        jobs_check_wrong_store(sim);
    jobs_taken += jobs_audit(sim);
}

int main(int count UNUSED, char **arguments)
{
    CHECK(mkdtemp(directory) && chdir(directory) == 0);
    int status = runs_main(arguments[0], 100, run_with_queues);
    jobs_remove_stores();
    rmdir(directory);
    printf("%zu jobs reached a worker\n", jobs_taken);
    return status || jobs_taken == 0;
}
