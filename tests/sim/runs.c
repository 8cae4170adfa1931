#include "tests/sim/runs.h"

#include <signal.h>
#include <unistd.h>

#include "tests/testing.h"

struct plan {
    const char *program;
    unsigned long default_runs;
    void (*run)(struct sim *sim);
};

/* Ready before each run, because a failed CHECK ends the program. */
static char replay_command[512];

static void print_replay_command(void)
{
    if (write(STDERR_FILENO, replay_command, strlen(replay_command)) < 0)
        _exit(EXIT_FAILURE);
}

static void on_abort(int signal_number UNUSED)
{
    print_replay_command(); // NOLINT(bugprone-signal-handler): it calls only write and strlen
}

static void test_promises_hold_in_random_runs(void **state)
{
    const struct plan *plan = *state;
    const char *runs = getenv("SIM_RUNS");
    unsigned long seed = test_seed();
    unsigned long end = seed + (runs ? strtoul(runs, NULL, 10) : plan->default_runs);
    for (; seed < end; seed++) {
        snprintf(replay_command, sizeof(replay_command),
                 "To replay: TEST_SEED=%lu SIM_RUNS=1 SIM_TRACE=1 %s\n", seed, plan->program);
        struct sim *sim = sim_new(seed);
        plan->run(sim);
        sim_free(sim);
    }
}

int runs_main(const char *program, unsigned long default_runs, void (*run)(struct sim *sim))
{
    struct plan plan = {program, default_runs, run};
    signal(SIGABRT, on_abort);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(test_promises_hold_in_random_runs, &plan),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    if (failures > 0)
        print_replay_command();
    return failures;
}
