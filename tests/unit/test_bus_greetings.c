#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "cluster/bus_greetings.h"
#include "tests/testing.h"

#define LIMIT 256

static bool has_ended(const int *ends)
{
    return poll(&(struct pollfd){ends[1], POLLIN, 0}, 1, 0) == 1;
}

static void test_the_oldest_ends_beyond_the_limit_and_the_rest_in_time(void **state UNUSED)
{
    int pairs[LIMIT + 1][2];
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, pairs[i]), 0);
        bus_greetings_add(pairs[i][0]);
    }
    bus_greetings_remove(pairs[1][0]);
    bus_greetings_tick(4 * SECOND_US);
    for (size_t i = 0; i < COUNT_OF(pairs); i++)
        assert_int_equal(has_ended(pairs[i]), i == 0);

    bus_greetings_tick(2 * SECOND_US);

    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        assert_int_equal(has_ended(pairs[i]), i != 1);
        close(pairs[i][0]);
        close(pairs[i][1]);
    }
}

static void test_only_a_connection_that_is_not_awaited_is_past_it(void **state UNUSED)
{
    int ends[2], unconnected = socket(AF_UNIX, SOCK_STREAM, 0);
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    bus_greetings_add(ends[0]);
    bus_greetings_add(unconnected);

    assert_false(bus_greetings_are_past(unconnected));
    assert_false(bus_greetings_are_past(ends[0]));
    assert_true(bus_greetings_are_past(ends[1]));
    bus_greetings_remove(ends[0]);
    assert_true(bus_greetings_are_past(ends[0]));

    close(unconnected);
    close(ends[0]);
    close(ends[1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_oldest_ends_beyond_the_limit_and_the_rest_in_time),
        cmocka_unit_test(test_only_a_connection_that_is_not_awaited_is_past_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
