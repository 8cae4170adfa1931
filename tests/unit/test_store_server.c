/* A real session and a real server, with a wire between them that can lose the responses. */

#include <signal.h>

#include "server/store/kept_responses.h"
#include "server/store/server.h"
#include "server/store/session.h"
#include "tests/unit/store_testing.h"

#define SERVER_TEST(test) cmocka_unit_test_setup_teardown(test, setup, teardown)
#define JOBS QUEUE("jobs")
#define PEER 1
#define SESSION 1
#define MINUTE_US (60 * SECOND_US)
#define LIFE_MINUTES (SERVER_SESSION_LIFE_US / MINUTE_US)

struct world {
    struct rig *rig;
    struct server server; /* has the rig's keyspace */
    struct session session;
    uint64_t wall_us;
    uint64_t route_id;
    bool loses_responses;
    uint64_t published_id;
    size_t published_count;

    struct store_request request;
    unsigned flags;
    struct buffer commands;
    struct buffer last_reply; /* or "lost" */
};

static struct world *world_of(struct store_request *request)
{
    return CONTAINER_OF(request, struct world, request);
}

static bool fill(struct store_request *request, struct wire_request *wire)
{
    wire->flags = world_of(request)->flags;
    wire->commands = buffer_slice(&world_of(request)->commands);
    return true;
}

static void on_response(struct store_request *request, const struct wire_response *response)
{
    struct world *world = world_of(request);
    struct slice replies = response->replies;
    for (struct slice reply; message_next_item(&replies, &reply);) {
        world->last_reply.size = 0;
        buffer_append(&world->last_reply, reply);
    }
    world->commands.size = 0;
}

static void on_lost(struct store_request *request)
{
    world_of(request)->commands.size = 0;
    buffer_append(&world_of(request)->last_reply, SLICE("lost"));
}

static void to_server(void *context, uint64_t route_id UNUSED, struct blob *message)
{
    struct world *world = context;
    server_on_message(&world->server, PEER, message, world->wall_us);
}

static void to_session(void *context, uint64_t peer UNUSED, struct blob *message)
{
    struct world *world = context;
    if (!world->loses_responses)
        session_on_message(&world->session, message->bytes);
}

static void propose(void *context, uint64_t number, struct blob *changes UNUSED)
{
    server_confirm(&((struct world *)context)->server, number);
}

static void publish(void *context, struct blob *publication)
{
    struct world *world = context;
    world->published_id = decode_u64(&(struct decoder){.rest = publication->bytes});
    world->published_count++;
}

static void on_epoch(void *context UNUSED, uint64_t epoch UNUSED, bool has_failed)
{
    assert_false(has_failed);
}

static void run(struct world *world)
{
    do
        session_advance(&world->session, 0);
    while (server_run_turn(&world->server, world->wall_us) || session_has_work(&world->session));
}

static void pass_minutes(struct world *world, uint64_t minutes)
{
    for (; minutes > 0; minutes--) {
        world->wall_us += MINUTE_US + 1;
        run(world);
    }
}

static void reconnect(struct world *world)
{
    world->loses_responses = false;
    session_set_route(&world->session,
                      &(struct route){ROUTE_READY, ++world->route_id, world->server.epoch, ""}, 0);
    run(world);
}

static void start_server(struct world *world)
{
    static const struct hash_key key;
    rig_open(world->rig, GIB);
    server_init(&world->server, &(struct server_options){.key = &key,
                                                         .find_command = dispatch_find_for_store,
                                                         .commands = &world->rig->commands,
                                                         .interpreter = world->rig->interpreter,
                                                         .context = world,
                                                         .send = to_session,
                                                         .on_epoch = on_epoch,
                                                         .publish = publish});
    server_set_keyspace(&world->server, world->rig->keyspace);
    server_set_open(&world->server, true);
    server_run_turn(&world->server, world->wall_us);
}

static void stop_server(struct world *world)
{
    server_fini(&world->server);
    world->rig->keyspace = NULL;
}

#define ADD_COMMAND(world, ...)                                                        \
    message_put_command(&(world)->commands, 0, 0, (const struct slice[]){__VA_ARGS__}, \
                        sizeof((const struct slice[]){__VA_ARGS__}) / sizeof(struct slice))

/* Sends the commands that have been added. */
static struct slice submit(struct world *world, unsigned flags)
{
    static const struct request_handlers handlers = {fill, on_response, NULL, on_lost};
    world->flags = flags;
    world->last_reply.size = 0;
    world->request = (struct store_request){.handlers = &handlers};
    session_submit(&world->session, &world->request);
    run(world);
    return buffer_slice(&world->last_reply);
}

static void assert_length(struct world *world, const char *reply)
{
    ADD_COMMAND(world, SLICE("llen"), JOBS.bytes);
    assert_slice_equal(submit(world, 0), reply);
}

static int setup(void **state)
{
    struct world *world = NEW(struct world);
    int result = rig_setup(state);
    *world = (struct world){.rig = *state, .wall_us = 1000 * SERVER_SESSION_LIFE_US};
    *state = world;
    start_server(world);
    session_init(&world->session, &(struct session_options){0, SESSION, world, to_server}, 0);
    reconnect(world);
    assert_length(world, ":0\r\n");
    return result;
}

static int teardown(void **state)
{
    struct world *world = *state;
    limit_file_size(RLIM_INFINITY);
    session_abort(&world->session);
    stop_server(world);
    *state = world->rig;
    buffer_fini(&world->commands);
    buffer_fini(&world->last_reply);
    free(world);
    return rig_teardown(state);
}

static void push_unheard(struct world *world)
{
    world->loses_responses = true;
    ADD_COMMAND(world, SLICE("rpush"), JOBS.bytes, SLICE("job"));
    assert_slice_equal(submit(world, 0), "");
}

static void expect_outcome_of_push(struct world *world, const char *outcome)
{
    reconnect(world);
    assert_slice_equal(buffer_slice(&world->last_reply), outcome);
    assert_length(world, ":1\r\n");
}

static void test_a_response_outlasts_a_crash(void **state)
{
    push_unheard(*state);
    stop_server(*state);
    start_server(*state);
    expect_outcome_of_push(*state, ":1\r\n");
}

static void test_an_open_session_never_expires(void **state)
{
    push_unheard(*state);
    pass_minutes(*state, 3 * LIFE_MINUTES);
    expect_outcome_of_push(*state, ":1\r\n");
}

static void test_a_request_of_an_expired_session_is_lost_and_not_run_again(void **state)
{
    struct world *world = *state;
    push_unheard(world);
    server_on_peer(&world->server, PEER, PEER_GONE);
    pass_minutes(world, LIFE_MINUTES * 5 / 4);
    assert_false(kept_session_exists(server_begin(&world->server)->records, SESSION));
    expect_outcome_of_push(world, "lost");
}

static void test_a_session_lasts_for_all_of_its_life(void **state)
{
    struct world *world = *state;
    /* The store notes only now and then that a session is open. */
    pass_minutes(world, LIFE_MINUTES / 8);
    push_unheard(world);
    server_on_peer(&world->server, PEER, PEER_GONE);
    pass_minutes(world, LIFE_MINUTES - 1);
    expect_outcome_of_push(world, ":1\r\n");
}

static void test_workers_get_time_to_return_to_a_server_that_was_long_away(void **state)
{
    struct world *world = *state;
    push_unheard(world);
    stop_server(world);
    world->wall_us += 2 * SERVER_SESSION_LIFE_US;
    start_server(world);
    expect_outcome_of_push(world, ":1\r\n");
}

static void test_messages_outlast_a_crash_and_the_reply_waits_for_them(void **state)
{
    struct world *world = *state;
    ADD_COMMAND(world, SLICE("eval"), SLICE("return redis.call('publish', 'a', 'b')"), SLICE("0"));
    assert_slice_equal(submit(world, REQUEST_ANY_CHANNEL), "");
    uint64_t id = world->published_id;
    stop_server(world);
    start_server(world);
    reconnect(world);
    assert_int_equal(world->published_count, 2);
    assert_int_equal(world->published_id, id);
    assert_int_equal(world->last_reply.size, 0);

    server_on_published(&world->server, id);
    assert_slice_equal(buffer_slice(&world->last_reply), ":0\r\n");
    pass_minutes(world, 1);
    stop_server(world);
    start_server(world);
    assert_int_equal(world->published_count, 2);
}

/* On one of several copies, as a node that then ends. */
static void pop_unheard(struct world *world)
{
    world->server.options.propose = propose;
    ADD_COMMAND(world, SLICE("rpush"), JOBS.bytes, SLICE("first"), SLICE("second"));
    ADD_COMMAND(world, SLICE("blpop"), JOBS.bytes, SLICE("0"));
    world->loses_responses = true;
    submit(world, REQUEST_MAY_BLOCK);
}

static void test_a_job_goes_back_to_the_front_if_its_node_ends_unheard(void **state)
{
    struct world *world = *state;
    pop_unheard(world);
    server_on_peer(&world->server, PEER, PEER_GONE);
    pass_minutes(world, 3);

    reconnect(world);
    assert_slice_equal(buffer_slice(&world->last_reply), "lost");
    ADD_COMMAND(world, SLICE("lrange"), JOBS.bytes, SLICE("0"), SLICE("-1"));
    assert_slice_equal(submit(world, 0), "*2\r\n$5\r\nfirst\r\n$6\r\nsecond\r\n");
}

static void test_a_job_is_kept_for_a_node_that_is_only_absent(void **state)
{
    struct world *world = *state;
    pop_unheard(world);
    server_on_peer(&world->server, PEER, PEER_ABSENT);
    server_set_open(&world->server, true);
    pass_minutes(world, 3);

    expect_outcome_of_push(world, "*2\r\n$4\r\njobs\r\n$5\r\nfirst\r\n");
}

/* The response to a transaction that writes is kept whole, whatever came first. */
static void test_reads_before_a_write_cannot_overfill_the_disk(void **state)
{
    struct world *world = *state;
    ADD_COMMAND(world, SLICE("rpush"), JOBS.bytes, rig_job(world->rig, 0, MIB));
    submit(world, 0);
    limit_file_size((rlim_t)status_of(DATA_FILE).st_size);

    for (int i = 0; i < 32; i++)
        ADD_COMMAND(world, SLICE("lindex"), JOBS.bytes, SLICE("0"));
    ADD_COMMAND(world, SLICE("del"), JOBS.bytes);
    assert_slice_equal(submit(world, REQUEST_ATOMIC), ":1\r\n");
}

/* Nobody reads the responses. */
static void send_from_other_peer(struct world *world, enum message_type type, struct buffer *body)
{
    struct buffer message = {0};
    message_put_head(buffer_extend(&message, MESSAGE_HEAD_SIZE),
                     (struct message_head){(uint8_t)type, 0, SESSION + 1, world->server.epoch, 0});
    buffer_append(&message, buffer_slice(body));
    buffer_fini(body);
    struct blob *blob = blob_from_buffer(&message);
    server_on_message(&world->server, PEER + 1, blob, world->wall_us);
    blob_unref(blob);
    run(world);
}

static void test_many_waiters_that_return_at_once_cannot_overfill_the_disk(void **state)
{
    enum {
        WAITERS = 300
    };
    struct world *world = *state;
    struct buffer body = {0};
    encode_u8(&body, true);
    send_from_other_peer(world, MESSAGE_OPEN, &body);
    ADD_COMMAND(world, SLICE("blpop"), JOBS.bytes, SLICE("0"));
    for (uint64_t number = 1; number <= WAITERS; number++)
        message_put_request(&body, &(struct wire_request){number, REQUEST_MAY_BLOCK, SLICE(""),
                                                          buffer_slice(&world->commands), SLICE(""),
                                                          SLICE("")});
    world->commands.size = 0;
    send_from_other_peer(world, MESSAGE_REQUESTS, &body);

    server_on_peer(&world->server, PEER + 1, PEER_ABSENT);
    for (uint64_t number = 0; number < WAITERS; number++) {
        ADD_COMMAND(world, SLICE("rpush"), JOBS.bytes, rig_job(world->rig, number, 100 * KIB));
        submit(world, 0);
    }
    server_checkpoint(&world->server);
    limit_file_size((rlim_t)status_of(DATA_FILE).st_size);
    server_on_peer(&world->server, PEER + 1, PEER_PRESENT);
    run(world);
    assert_length(world, ":0\r\n");
}

static struct slice pick_word(struct world *world, unsigned *seed)
{
    static const char *const words[] = {"",
                                        "0",
                                        "1",
                                        "-1",
                                        "2",
                                        "jobs",
                                        "left",
                                        "right",
                                        "match",
                                        "count",
                                        "*",
                                        "nan",
                                        "$",
                                        ">",
                                        "+",
                                        "-",
                                        "streams",
                                        "group",
                                        "block",
                                        "i8",
                                        "incrby",
                                        "maxlen",
                                        "mkstream",
                                        "9223372036854775807",
                                        "-9223372036854775808",
                                        "$-1\r\n",
                                        "$9\r",
                                        "$1\r\n0\r\n",
                                        "*2\r\n$4\r\njobs\r\n$1\r\n0\r\n"};
    if (test_random(seed, 30) == 0)
        return rig_job(world->rig, 0, KEY_MAX_NAME_SIZE + test_random(seed, 2));
    return slice_of(words[test_random(seed, test_random(seed, 2) ? 8 : COUNT_OF(words))]);
}

static void add_random_command(struct world *world, unsigned *seed)
{
    const struct command_table *table = &world->rig->commands;
    const struct command *command;
    do
        command = table->rows[test_random(seed, table->count)];
    while (!(command->flags & COMMAND_STORE) && test_random(seed, 50) != 0);
    const char *own_name = command_own_name(command);
    size_t first = own_name == command->name ? 1 : 2;
    struct slice arguments[10] = {{command->name, strcspn(command->name, "|")}, slice_of(own_name)};
    size_t count = MIN((size_t)abs(command->arity) + test_random(seed, 4) / 2, COUNT_OF(arguments));
    /* So that picking a long word does not move one that was picked before. */
    rig_job(world->rig, 0, KEY_MAX_NAME_SIZE + 1);
    for (size_t i = first; i < count; i++)
        arguments[i] = pick_word(world, seed);
    message_put_command(&world->commands, test_random(seed, 20) == 0,
                        (unsigned)test_random(seed, 2), arguments, count);
}

/* One that is well-formed at first, and then has a few bytes changed or is cut. */
static struct blob *make_garbage(struct world *world, unsigned *seed)
{
    static const uint64_t odd_numbers[] = {0, 1, 2, 3, 1000, UINT64_MAX - 1, UINT64_MAX};
    struct message_head head = {test_random(seed, 20) ? MESSAGE_REQUESTS : MESSAGE_OPEN, 0,
                                odd_numbers[test_random(seed, COUNT_OF(odd_numbers))],
                                world->server.epoch,
                                odd_numbers[test_random(seed, COUNT_OF(odd_numbers))]};
    struct buffer message = {0};
    message_put_head(buffer_extend(&message, MESSAGE_HEAD_SIZE), head);
    for (size_t requests = test_random(seed, 4); requests > 0; requests--) {
        for (size_t commands = test_random(seed, 4); commands > 0; commands--)
            add_random_command(world, seed);
        size_t flags = test_random(seed, 2) ? REQUEST_MAY_BLOCK : test_random(seed, 128);
        message_put_request(&message, &(struct wire_request){
                                          test_random(seed, 8), (unsigned)flags,
                                          pick_word(world, seed), buffer_slice(&world->commands),
                                          test_random(seed, 4) ? SLICE("") : pick_word(world, seed),
                                          SLICE("")});
        world->commands.size = 0;
    }
    while (test_random(seed, 3) == 0)
        message.data[test_random(seed, message.size)] = (char)test_random(seed, 256);
    if (test_random(seed, 20) == 0)
        message.size = 1 + test_random(seed, message.size);
    return blob_from_buffer(&message);
}

static void test_garbage_fails_no_commit_and_leaves_nothing_behind(void **state)
{
    struct world *world = *state;
    unsigned seed = test_seed();
    for (int round = 0; round < 30000; round++) {
        struct blob *message = make_garbage(world, &seed);
        server_on_message(&world->server, PEER, message, world->wall_us);
        session_on_message(&world->session, message->bytes);
        struct slice rest = message->bytes;
        slice_take(&rest, MIN(rest.size, MESSAGE_HEAD_SIZE));
        for (struct wire_response response; message_next_response(&rest, &response);)
            assert_true(response.replies.size < message->bytes.size);
        blob_unref(message);
        if (test_random(&seed, 100) == 0)
            server_on_peer(&world->server, PEER, (enum peer_state)test_random(&seed, 3));
        if (test_random(&seed, 50) == 0)
            run(world);
    }
    run(world);
    server_on_peer(&world->server, PEER, PEER_GONE);
    pass_minutes(world, LIFE_MINUTES * 5 / 4);
    assert_int_equal(world->server.requests.count + world->server.blocked.memory, 0);

    keyspace_begin(world->rig->keyspace);
    databases_expire_keys(world->rig->keyspace, UINT32_MAX);
    assert_slice_equal(rig_run(world->rig, "flushall"), "+OK\r\n");
    assert_slice_equal(rig_run(world->rig, "script flush"), "+OK\r\n");
    rig_collect_garbage(world->rig);
    rig_assert_empty(world->rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SERVER_TEST(test_a_response_outlasts_a_crash),
        SERVER_TEST(test_an_open_session_never_expires),
        SERVER_TEST(test_a_request_of_an_expired_session_is_lost_and_not_run_again),
        SERVER_TEST(test_a_session_lasts_for_all_of_its_life),
        SERVER_TEST(test_workers_get_time_to_return_to_a_server_that_was_long_away),
        SERVER_TEST(test_messages_outlast_a_crash_and_the_reply_waits_for_them),
        SERVER_TEST(test_a_job_goes_back_to_the_front_if_its_node_ends_unheard),
        SERVER_TEST(test_a_job_is_kept_for_a_node_that_is_only_absent),
        SERVER_TEST(test_reads_before_a_write_cannot_overfill_the_disk),
        SERVER_TEST(test_many_waiters_that_return_at_once_cannot_overfill_the_disk),
        SERVER_TEST(test_garbage_fails_no_commit_and_leaves_nothing_behind),
    };
    signal(SIGXFSZ, SIG_IGN);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
