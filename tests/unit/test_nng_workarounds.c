/* NNG's own TCP transport on one end of a connection, and a plain socket on the other. */
#include <errno.h>
#include <netinet/in.h>
#include <nng/nng.h>
#include <nng/protocol/bus0/bus.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include "cluster/bus_poller.h"
#include "cluster/bus_reader.h"
#include "cluster/bus_tasks.h"
#include "cluster/nng_workarounds.h"
#include "common/base.h"
#include "tests/testing.h"

#define PATIENCE_SECONDS 20
#define GREETING "\0SP\0\0\x70\0\0"
#define GREETING_SIZE 8
#define MORE_THAN_ONE_WRITE (64 << 20)
#define FLOOD_FRAMES BUS_TASKS_MAX

#define wait_until_idly(condition)                                                     \
    for (time_t deadline_ = time(NULL) + PATIENCE_SECONDS; !(condition); usleep(1000)) \
        if (time(NULL) > deadline_)                                                    \
    fail_msg("never true: %s", #condition)

#define wait_until(condition) wait_until_idly((condition) || (bus_poller_run(), false))

struct link {
    char url[64];
    int listener;
    int peer;
    nng_socket socket;
    _Atomic uint32_t pipe_id;
};

void nni_task_exec(void *task);

static bool is_readable(int descriptor)
{
    return poll(&(struct pollfd){descriptor, POLLIN, 0}, 1, 0) == 1;
}

static void on_pipe(nng_pipe pipe, nng_pipe_ev kind UNUSED, void *context)
{
    atomic_store(&((struct link *)context)->pipe_id, pipe.id);
}

static void listen_on_loopback(struct link *link)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof(address);
    link->listener = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(bind(link->listener, (struct sockaddr *)&address, size), 0);
    assert_int_equal(listen(link->listener, 4), 0);
    assert_int_equal(getsockname(link->listener, (struct sockaddr *)&address, &size), 0);
    snprintf(link->url, sizeof(link->url), "tcp://127.0.0.1:%d", ntohs(address.sin_port));
}

static int set_up(void **state)
{
    struct link *link = *state = calloc(1, sizeof(*link));
    char greeting[GREETING_SIZE];
    listen_on_loopback(link);
    assert_int_equal(nng_bus0_open_raw(&link->socket), 0);
    assert_int_equal(nng_socket_set_ms(link->socket, NNG_OPT_RECONNMINT, 1), 0);
    assert_int_equal(nng_pipe_notify(link->socket, NNG_PIPE_EV_ADD_POST, on_pipe, link), 0);
    assert_int_equal(nng_dial(link->socket, link->url, NULL, NNG_FLAG_NONBLOCK), 0);

    wait_until(is_readable(link->listener));
    link->peer = accept(link->listener, NULL, NULL);
    assert_int_equal(write(link->peer, GREETING, GREETING_SIZE), GREETING_SIZE);
    wait_until(atomic_load(&link->pipe_id) != 0);
    assert_int_equal(recv(link->peer, greeting, GREETING_SIZE, MSG_WAITALL), GREETING_SIZE);
    return 0;
}

static int tear_down(void **state)
{
    struct link *link = *state;
    nng_close(link->socket);
    close(link->peer);
    close(link->listener);
    free(link);
    return 0;
}

/* Runs the callbacks that are held, but not those that they cause. */
static void step(struct bus_tasks *held)
{
    struct bus_tasks due = *held;
    held->count = 0;
    for (size_t i = 0; i < due.count; i++)
        nni_task_exec(due.queue[i]);
}

/* NNG does not tell its descriptor, which is the one that is connected to the listener. */
static int unread_by_nng(const struct link *link)
{
    struct sockaddr_in listening = {0};
    socklen_t size = sizeof(listening);
    assert_int_equal(getsockname(link->listener, (struct sockaddr *)&listening, &size), 0);
    for (int descriptor = 0; descriptor < FD_SETSIZE; descriptor++) {
        struct sockaddr_in remote = {0};
        int unread;
        size = sizeof(remote);
        if (getpeername(descriptor, (struct sockaddr *)&remote, &size) == 0 &&
            remote.sin_port == listening.sin_port && ioctl(descriptor, FIONREAD, &unread) == 0)
            return unread;
    }
    return -1;
}

static bool has_ended(int descriptor)
{
    char discarded[65536];
    ssize_t size;
    do
        size = recv(descriptor, discarded, sizeof(discarded), MSG_DONTWAIT);
    while (size > 0);
    return size == 0 || errno != EAGAIN;
}

static void *close_socket(void *link)
{
    nng_close(((struct link *)link)->socket);
    return NULL;
}

static void assert_closes_behind(struct bus_tasks *held, struct link *link)
{
    pthread_t closer;
    assert_int_equal(nng_pipe_close((nng_pipe){atomic_load(&link->pipe_id)}), 0);
    wait_until(has_ended(link->peer));
    bus_tasks_run(held);

    assert_int_equal(pthread_create(&closer, NULL, close_socket, link), 0);
    wait_until(pthread_tryjoin_np(closer, NULL) == 0);
}

static void test_a_close_just_after_part_of_a_frame_was_read_finishes(void **state)
{
    struct link *link = *state;
    struct bus_tasks held;
    bus_tasks_collect(&held);

    assert_int_equal(write(link->peer, "\0\0\0", 3), 3);
    wait_until(unread_by_nng(link) == 0);

    assert_closes_behind(&held, link);
}

static void test_a_close_just_after_part_of_a_frame_was_written_finishes(void **state)
{
    struct link *link = *state;
    struct bus_tasks held;
    nng_msg *frame;
    nng_aio *send;
    assert_int_equal(nng_aio_alloc(&send, NULL, NULL), 0);
    bus_tasks_collect(&held);

    assert_int_equal(nng_msg_alloc(&frame, MORE_THAN_ONE_WRITE), 0);
    nng_aio_set_msg(send, frame);
    nng_send_aio(link->socket, send);
    wait_until(is_readable(link->peer) || (step(&held), false));

    assert_closes_behind(&held, link);
    nng_aio_free(send);
}

static void test_a_dialer_that_loses_its_connection_does_not_make_another(void **state)
{
    struct link *link = *state;

    shutdown(link->peer, SHUT_RDWR);
    wait_until(nng_pipe_socket((nng_pipe){atomic_load(&link->pipe_id)}).id == 0);

    /* NNG shows no sign of a refused redial, so this waits for many times the reconnect time. */
    assert_int_equal(poll(&(struct pollfd){link->listener, POLLIN, 0}, 1, 300), 0);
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
    assert_int_equal(nng_aio_result(aio), NNG_ECONNRESET);
    nng_aio_free(aio);
}

static void test_a_stopped_read_or_write_calls_back_once(void **state)
{
    struct link *link = *state;
    nng_stream_dialer *dialer;
    nng_aio *dial;
    assert_int_equal(nng_stream_dialer_alloc(&dialer, link->url), 0);
    atomic_int dials = 0;
    assert_int_equal(nng_aio_alloc(&dial, count_call, &dials), 0);
    nng_stream_dialer_dial(dialer, dial);
    wait_until(atomic_load(&dials) == 1);
    nng_aio_wait(dial);
    assert_int_equal(nng_aio_result(dial), 0);
    nng_stream *stream = nng_aio_get_output(dial, 0);

    assert_calls_back_once(nng_stream_recv, stream);
    assert_calls_back_once(nng_stream_send, stream);

    nng_stream_free(stream);
    nng_aio_free(dial);
    nng_stream_dialer_free(dialer);
}

static void *finish_later(void *aio)
{
    usleep(100 * 1000);
    nng_aio_finish(aio, NNG_ETIMEDOUT);
    return NULL;
}

static void test_a_stop_waits_for_an_operation_that_cannot_be_cancelled(void **state UNUSED)
{
    atomic_int calls = 0;
    nng_aio *aio;
    pthread_t provider;
    assert_int_equal(nng_aio_alloc(&aio, count_call, &calls), 0);
    /* Before 1.9, NNG gives up only on an operation that it could not schedule. */
    nng_aio_set_timeout(aio, NNG_DURATION_ZERO);
    assert_true(nng_aio_begin(aio));
    nng_aio_defer(aio, NULL, NULL);
    assert_int_equal(pthread_create(&provider, NULL, finish_later, aio), 0);

    nng_aio_stop(aio);
    int calls_when_stopped = atomic_load(&calls);

    pthread_join(provider, NULL);
    nng_aio_free(aio);
    assert_int_equal(calls_when_stopped, 1);
}

static void send_numbered_frames(const struct link *link, size_t count)
{
    char frames[FLOOD_FRAMES][sizeof(uint64_t) + 1] = {0};
    for (size_t i = 0; i < count; i++) {
        frames[i][sizeof(uint64_t) - 1] = 1;
        frames[i][sizeof(uint64_t)] = (char)i;
    }
    assert_int_equal(write(link->peer, frames, count * sizeof(*frames)), count * sizeof(*frames));
}

static void poll_with_tasks(void)
{
    struct bus_tasks tasks;
    wait_until_idly(is_readable(bus_poller_descriptor()));
    bus_tasks_collect(&tasks);
    bus_poller_run();
    bus_tasks_run(&tasks);
}

static void test_a_frame_rings_the_bell_only_if_another_thread_brings_it(void **state)
{
    struct link *link = *state;
    struct bus_reader reader;
    nng_msg *frames[2];
    bus_reader_init(&reader, link->socket);

    send_numbered_frames(link, 1);
    poll_with_tasks();
    assert_false(is_readable(reader.bell));
    assert_int_equal(bus_reader_take(&reader, frames, COUNT_OF(frames)), 1);
    nng_msg_free(frames[0]);

    send_numbered_frames(link, 1);
    wait_until(is_readable(reader.bell));
    assert_int_equal(bus_reader_take(&reader, frames, COUNT_OF(frames)), 1);
    nng_msg_free(frames[0]);

    nng_close(link->socket);
    bus_reader_fini(&reader);
}

static void test_frames_beyond_the_limit_on_tasks_arrive_in_order(void **state)
{
    struct link *link = *state;
    struct bus_reader reader;
    nng_msg *frame;
    assert_int_equal(nng_socket_set_int(link->socket, NNG_OPT_RECVBUF, FLOOD_FRAMES), 0);
    bus_reader_init(&reader, link->socket);

    send_numbered_frames(link, FLOOD_FRAMES);
    poll_with_tasks();

    for (size_t i = 0; i < FLOOD_FRAMES; i++) {
        wait_until(bus_reader_take(&reader, &frame, 1) == 1);
        assert_int_equal(*(char *)nng_msg_body(frame), (char)i);
        nng_msg_free(frame);
    }
    nng_close(link->socket);
    bus_reader_fini(&reader);
}

static void test_a_hang_up_that_nobody_waits_for_does_not_keep_the_poller_busy(void **state)
{
    struct link *link = *state;
    struct bus_tasks held;
    bus_tasks_collect(&held);
    assert_int_equal(write(link->peer, "\0\0\0", 3), 3);
    wait_until(unread_by_nng(link) == 0);

    shutdown(link->peer, SHUT_RDWR);
    wait_until_idly(is_readable(bus_poller_descriptor()));
    bus_poller_run();
    bool is_busy = is_readable(bus_poller_descriptor());
    bus_tasks_run(&held);

    assert_false(is_busy);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
#define LINKED(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)
        LINKED(test_a_close_just_after_part_of_a_frame_was_read_finishes),
        LINKED(test_a_close_just_after_part_of_a_frame_was_written_finishes),
        LINKED(test_a_dialer_that_loses_its_connection_does_not_make_another),
        LINKED(test_a_stopped_read_or_write_calls_back_once),
        LINKED(test_a_frame_rings_the_bell_only_if_another_thread_brings_it),
        LINKED(test_frames_beyond_the_limit_on_tasks_arrive_in_order),
        LINKED(test_a_hang_up_that_nobody_waits_for_does_not_keep_the_poller_busy),
        cmocka_unit_test(test_a_stop_waits_for_an_operation_that_cannot_be_cancelled),
    };
    nng_socket first;
    /* Once one close has hung, so does every later one. */
    alarm(3 * PATIENCE_SECONDS);
    nng_workarounds_init();
    /* NNG starts its threads with the first socket. */
    CHECK(nng_bus0_open_raw(&first) == 0);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
