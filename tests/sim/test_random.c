/* Random traffic and faults, under the checker's eye. */
#include "tests/sim/runs.h"
#include "tests/sim/scenario.h"

int main(int count UNUSED, char **arguments)
{
    return runs_main(arguments[0], 2000, scenario_run);
}
