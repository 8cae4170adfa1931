#include <nng/nng.h>
#include <stdatomic.h>
#include <unistd.h>

#include "cluster/bus_threads.h"
#include "common/base.h"
#include "tests/testing.h"

static int set_up(void **state UNUSED)
{
    bus_threads_park_spares();
    return 0;
}

static void on_inner(void *runs)
{
    atomic_fetch_add((atomic_int *)runs, 1);
}

static void run_and_wait(void (*callback)(void *), atomic_int *runs)
{
    nng_aio *task;
    nng_aio_alloc(&task, callback, runs);
    nng_sleep_aio(1, task);
    nng_aio_wait(task);
    nng_aio_free(task);
}

static void on_outer(void *runs)
{
    run_and_wait(on_inner, runs);
}

static void test_a_task_that_waits_for_another_is_not_stuck_for_good(void **state UNUSED)
{
    atomic_int runs = 0;
    alarm(30);
    run_and_wait(on_outer, &runs);
    assert_int_equal(atomic_load(&runs), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_task_that_waits_for_another_is_not_stuck_for_good),
    };
    return cmocka_run_group_tests(tests, set_up, NULL);
}
