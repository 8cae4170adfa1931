/* fanbus-load: the load generator behind scripts/bench. */
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>

#include "tests/bench/load/modes.h"

static void on_done(const struct loop *loop, const struct meter *meter)
{
    meter_report(meter);
    while (loop->options->hold && getchar() != EOF)
        continue;
}

int main(int count, char **arguments)
{
    struct options options = options_parse(count, arguments);
    signal(SIGPIPE, SIG_IGN);
    /* By default a timer may be 50 microseconds late, which would count as the server's latency. */
    prctl(PR_SET_TIMERSLACK, 1);

    struct loop loop;
    struct meter meter;
    loop_init(&loop, &options);
    meter_init(&meter);
    if (strcmp(options.mode, "publish") == 0)
        publish_run(&loop, &meter, on_done);
    else
        commands_run(&loop, &meter, on_done);
    loop_fini(&loop);
    return 0;
}
