/* Seeded runs of the replicated store. SIM_RUNS sets how many, and TEST_SEED the first seed. */
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "tests/sim/store/scenario.h"
#include "tests/testing.h"

#define DEFAULT_RUNS 1000

/* Ready before each run, because every failure ends the program. */
static char replay_command[512];

static void on_fatal_signal(int number UNUSED)
{
    // NOLINTNEXTLINE(bugprone-signal-handler): strlen is safe
    UNUSED ssize_t ignored = write(STDERR_FILENO, replay_command, strlen(replay_command));
    _exit(EXIT_FAILURE);
}

int main(int count UNUSED, char **arguments)
{
    const char *runs = getenv("SIM_RUNS");
    unsigned long seed = test_seed();
    unsigned long end = seed + (runs ? strtoul(runs, NULL, 10) : DEFAULT_RUNS);
    signal(SIGABRT, on_fatal_signal);
    for (; seed < end; seed++) {
        snprintf(replay_command, sizeof(replay_command),
                 "To replay: TEST_SEED=%lu SIM_RUNS=1 SIM_TRACE=1 %s\n", seed, arguments[0]);
        struct world *world = world_new(seed);
        scenario_run(world);
        world_free(world);
    }
    return EXIT_SUCCESS;
}
