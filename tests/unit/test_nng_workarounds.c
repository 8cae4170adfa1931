#include <nng/nng.h>
#include <stdatomic.h>
#include <stdio.h>

#include "cluster/nng_workarounds.h"
#include "common/base.h"
#include "tests/testing.h"

struct connected {
    nng_stream_listener *listener;
    nng_stream_dialer *dialer;
    nng_stream *stream;
    nng_aio *redial;
};

static int set_up(void **state)
{
    static struct connected connected;
    char url[64];
    int port;
    nng_aio *dial;
    nng_workarounds_init();
    assert_int_equal(nng_stream_listener_alloc(&connected.listener, "tcp://127.0.0.1:0"), 0);
    assert_int_equal(nng_stream_listener_listen(connected.listener), 0);
    nng_stream_listener_get_int(connected.listener, NNG_OPT_TCP_BOUND_PORT, &port);
    snprintf(url, sizeof(url), "tcp://127.0.0.1:%d", port);
    assert_int_equal(nng_stream_dialer_alloc(&connected.dialer, url), 0);

    nng_aio_alloc(&dial, NULL, NULL);
    nng_stream_dialer_dial(connected.dialer, dial);
    nng_aio_wait(dial);
    assert_int_equal(nng_aio_result(dial), 0);
    connected.stream = nng_aio_get_output(dial, 0);
    nng_aio_free(dial);
    *state = &connected;
    return 0;
}

static int tear_down(void **state)
{
    struct connected *connected = *state;
    nng_stream_free(connected->stream);
    nng_stream_dialer_free(connected->dialer);
    nng_stream_listener_free(connected->listener);
    return 0;
}

static void count_call(void *calls)
{
    atomic_fetch_add((atomic_int *)calls, 1);
}

static void assert_calls_back_once(void (*start)(nng_stream *, nng_aio *), nng_stream *stream)
{
    atomic_int calls = 0;
    char byte = 0;
    nng_aio *aio;
    nng_aio_alloc(&aio, count_call, &calls);
    nng_aio_set_iov(aio, 1, &(nng_iov){&byte, 1});
    nng_aio_stop(aio);

    start(stream, aio);
    nng_aio_wait(aio);

    assert_int_equal(atomic_load(&calls), 1);
    assert_int_equal(nng_aio_result(aio), NNG_ECLOSED);
    nng_aio_free(aio);
}

static void test_a_stopped_read_or_write_still_calls_back(void **state)
{
    struct connected *connected = *state;
    assert_calls_back_once(nng_stream_recv, connected->stream);
    assert_calls_back_once(nng_stream_send, connected->stream);
}

static void on_redial(void *context)
{
    struct connected *connected = context;
    nng_stream_dialer_dial(connected->dialer, connected->redial);
}

static void test_a_dial_from_one_of_nngs_threads_is_refused(void **state)
{
    struct connected *connected = *state;
    nng_aio *timer;
    nng_aio_alloc(&connected->redial, NULL, NULL);
    nng_aio_alloc(&timer, on_redial, connected);

    nng_sleep_aio(1, timer);
    nng_aio_wait(timer);
    nng_aio_wait(connected->redial);

    assert_int_equal(nng_aio_result(connected->redial), NNG_ECLOSED);
    nng_aio_free(timer);
    nng_aio_free(connected->redial);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_stopped_read_or_write_still_calls_back),
        cmocka_unit_test(test_a_dial_from_one_of_nngs_threads_is_refused),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
