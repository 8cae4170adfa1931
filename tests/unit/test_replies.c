#include <unistd.h>

#include "common/memory.h"
#include "server/client/replies.h"
#include "server/net/eviction.h"
#include "tests/testing.h"

#define REPLIES 300

/* One real client, whose socket's other end is ours. */
struct fixture {
    struct loop loop;
    struct stats stats;
    struct stats_set all_stats;
    struct budget budget;
    struct eviction eviction;
    struct client_set set;
    struct client *client;
    int peer;
    bool is_freed;
};

static void on_leave(struct client *client UNUSED)
{
}

static void on_free(struct client *client)
{
    ((struct fixture *)client->set->context)->is_freed = true;
}

static int set_up(void **state)
{
    static const struct client_handlers handlers = {.on_leave = on_leave, .on_free = on_free};
    struct fixture *fixture = *state = NEW(struct fixture);
    loop_init(&fixture->loop);
    eviction_init(&fixture->eviction);
    fixture->all_stats = (struct stats_set){&fixture->stats, 1};
    fixture->budget.limit = GIB;
    fixture->budget.stats = &fixture->all_stats;
    fixture->set = (struct client_set){
        .net = {.loop = &fixture->loop,
                .eviction = &fixture->eviction,
                .stats = &fixture->stats,
                .budget = &fixture->budget,
                .max_outbox_size = 16 * KIB,
                .auth_timeout_us = 3600 * SECOND_US},
        .handlers = &handlers,
        .context = fixture,
        .access = access_new(&(struct users){0}),
    };
    client_set_init(&fixture->set);

    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends), 0);
    fixture->peer = ends[0];
    client_open(&fixture->set, ends[1], NULL, 1);
    fixture->client = client_of(fixture->set.net.connections.next);
    return 0;
}

static int tear_down(void **state)
{
    struct fixture *fixture = *state;
    if (!fixture->is_freed)
        connection_close(&fixture->client->connection);
    uv_run(&fixture->loop.uv, UV_RUN_NOWAIT);
    assert_true(fixture->is_freed);
    assert_int_equal(budget_used(&fixture->budget), 0);

    client_set_close(&fixture->set);
    mailbox_close(&fixture->loop.mailbox);
    uv_run(&fixture->loop.uv, UV_RUN_DEFAULT);
    loop_fini(&fixture->loop);
    client_set_fini(&fixture->set);
    access_free(fixture->set.access);
    close(fixture->peer);
    free(fixture);
    return 0;
}

static void assert_received(struct fixture *fixture, struct slice expected)
{
    char bytes[16 * KIB];
    net_write_replies(&fixture->set.net);
    ssize_t size = read(fixture->peer, bytes, sizeof(bytes));
    assert_int_equal(MAX(size, 0), expected.size);
    assert_memory_equal(bytes, expected.data, expected.size);
}

static void answer_now(struct client *client, int64_t number)
{
    reply_integer(replies_now(client), number);
    replies_commit(client);
}

static void answer(struct pending_reply *pending, int64_t number)
{
    reply_integer(replies_begin(pending), number);
    replies_complete(pending);
}

static void test_replies_leave_in_order_however_they_are_completed(void **state)
{
    struct fixture *fixture = *state;
    unsigned seed = test_seed();
    struct pending_reply *pending[REPLIES] = {0};
    struct buffer expected = {0};
    for (size_t next = 0, sent = 0; sent < REPLIES;) {
        size_t pick = sent + test_random(&seed, 8);
        if (pick < next && pending[pick]) {
            answer(pending[pick], (int64_t)pick);
            pending[pick] = NULL;
        } else if (next < REPLIES && test_random(&seed, 3) == 0) {
            answer_now(fixture->client, (int64_t)next++);
        } else if (next < REPLIES) {
            pending[next++] = replies_defer(fixture->client);
        }
        expected.size = 0;
        for (; sent < next && !pending[sent]; sent++)
            reply_integer((struct reply){&expected, RESP2}, (int64_t)sent);
        assert_received(fixture, buffer_slice(&expected));
    }
    buffer_fini(&expected);
}

static void test_corked_queue_leaves_whole_and_before_the_messages_held(void **state)
{
    struct fixture *fixture = *state;
    struct pending_reply *first = replies_defer(fixture->client);
    replies_cork(fixture->client);
    replies_hold_message(fixture->client, SLICE("a "), SLICE("message"));
    answer_now(fixture->client, 2);
    struct pending_reply *last = replies_defer(fixture->client);

    answer(first, 1);
    assert_received(fixture, SLICE(""));

    answer(last, 3);
    assert_received(fixture, SLICE(":1\r\n:2\r\n:3\r\na message"));
    assert_false(fixture->client->is_corked);
}

static void test_held_messages_are_limited_like_an_outbox(void **state)
{
    struct fixture *fixture = *state;
    struct pending_reply *pending = replies_defer(fixture->client);
    replies_cork(fixture->client);

    for (size_t i = 0; i <= KIB; i++) {
        assert_true(client_is_live(fixture->client));
        replies_hold_message(fixture->client, SLICE(""), SLICE("sixteen bytes..."));
    }

    assert_int_equal(stats_get(&fixture->stats, STAT_CUT_OUTBOX), 1);
    answer(pending, 1);
}

static void test_client_outlives_its_connection_until_its_last_reply(void **state)
{
    struct fixture *fixture = *state;
    struct pending_reply *pending = replies_defer(fixture->client);
    answer_now(fixture->client, 2);
    connection_close(&fixture->client->connection);
    uv_run(&fixture->loop.uv, UV_RUN_NOWAIT);
    assert_false(fixture->is_freed);

    answer(pending, 1);

    assert_true(fixture->is_freed);
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(test_replies_leave_in_order_however_they_are_completed),
        TEST(test_corked_queue_leaves_whole_and_before_the_messages_held),
        TEST(test_held_messages_are_limited_like_an_outbox),
        TEST(test_client_outlives_its_connection_until_its_last_reply),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
