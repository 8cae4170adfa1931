/* Seeded runs of the replicated store. SIM_RUNS sets how many, and TEST_SEED the first seed. */
#include <signal.h>
#include <stdio.h>
#include <unistd.h>
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/common_interface_defs.h>
#endif

#include "tests/sim/store/scenario.h"
#include "tests/testing.h"

#define DEFAULT_RUNS 1000

/* Ready before each run, because every failure ends the program. */
static char replay_command[512];

static void print_replay_command(void)
{
    UNUSED ssize_t ignored = write(STDERR_FILENO, replay_command, strlen(replay_command));
}

static void on_fatal_signal(int number UNUSED)
{
    print_replay_command(); // NOLINT(bugprone-signal-handler): it calls only write and strlen
    _exit(EXIT_FAILURE);
}

int main(int count UNUSED, char **arguments)
{
    const char *runs = getenv("SIM_RUNS");
    unsigned long seed = test_seed();
    unsigned long end = seed + (runs ? strtoul(runs, NULL, 10) : DEFAULT_RUNS);
    fflush(stdout);
    signal(SIGABRT, on_fatal_signal);
#ifdef __SANITIZE_ADDRESS__
    __sanitizer_set_death_callback(print_replay_command);
#else
    signal(SIGSEGV, on_fatal_signal);
#endif
    for (; seed < end; seed++) {
        snprintf(replay_command, sizeof(replay_command),
                 "To replay: TEST_SEED=%lu SIM_RUNS=1 SIM_TRACE=1 %s\n", seed, arguments[0]);
        struct world *world = world_new(seed);
        scenario_run(world);
        world_free(world);
    }
    return EXIT_SUCCESS;
}
