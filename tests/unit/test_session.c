#include "server/store/session.h"
#include "tests/testing.h"

#define SESSION_TEST(test) cmocka_unit_test_setup_teardown(test, setup, teardown)

/* Each request's commands are one letter. `events` tells what became of them. */
struct rig {
    struct session session;
    struct letter {
        struct store_request request;
        struct rig *rig;
        char name;
        bool is_overdue;
    } letters[4];
    struct buffer events;
};

static void send_message(void *context, uint64_t route_id UNUSED, struct blob *message)
{
    struct rig *rig = context;
    struct slice rest = message->bytes;
    struct message_head head;
    assert_true(message_next_head(&rest, &head));
    if (head.type == MESSAGE_OPEN) {
        buffer_printf(&rig->events, "%s:%d ", rest.data[0] ? "new" : "open", (int)head.serial);
        return;
    }
    buffer_printf(&rig->events, "send:");
    for (struct wire_request wire; message_next_request(&rest, &wire);)
        buffer_append(&rig->events, wire.flags & REQUEST_CANCEL ? SLICE("-") : wire.commands);
    buffer_printf(&rig->events, " ");
}

static struct letter *letter_of(struct store_request *request)
{
    return CONTAINER_OF(request, struct letter, request);
}

static void note(struct store_request *request, const char *event)
{
    buffer_printf(&letter_of(request)->rig->events, "%s:%c ", event, letter_of(request)->name);
}

static bool fill(struct store_request *request, struct wire_request *wire)
{
    wire->commands = (struct slice){&letter_of(request)->name, 1};
    return true;
}

static void on_response(struct store_request *request, const struct wire_response *response)
{
    note(request, response->flags & RESPONSE_BLOCKED ? "blocked" : "answered");
}

static void on_outage(struct store_request *request, const struct outage *outage)
{
    if (letter_of(request)->is_overdue || !(outage->is_overdue || outage->is_final))
        return;
    letter_of(request)->is_overdue = true;
    note(request, request->number != 0 ? "overdue" : "refused");
    if (request->number == 0)
        session_withdraw(request);
}

static void on_lost(struct store_request *request)
{
    note(request, "lost");
}

/* The server's epoch is always the same. */
static void set_route(struct rig *rig, enum route_state state, uint64_t id, uint64_t now_us)
{
    session_set_route(&rig->session, &(struct route){.state = state, .id = id, .epoch = 1}, now_us);
}

static void submit(struct rig *rig, const char *names)
{
    static const struct request_handlers handlers = {fill, on_response, on_outage, on_lost};
    for (; *names; names++) {
        struct letter *letter = &rig->letters[*names - 'a'];
        *letter = (struct letter){.request.handlers = &handlers, .rig = rig, .name = *names};
        session_submit(&rig->session, &letter->request);
    }
}

static void receive(struct rig *rig, enum message_type type, uint64_t serial,
                    const struct wire_response *response)
{
    struct buffer message = {0};
    message_put_head(buffer_extend(&message, MESSAGE_HEAD_SIZE),
                     (struct message_head){(uint8_t)type, 0, rig->session.options.id, 1, serial});
    if (response)
        message_put_response(&message, response);
    session_on_message(&rig->session, buffer_slice(&message));
    buffer_fini(&message);
}

static void respond(struct rig *rig, char name, uint64_t serial, unsigned flags)
{
    struct wire_response response = {rig->letters[name - 'a'].request.number, flags,
                                     .replies = SLICE("")};
    receive(rig, MESSAGE_RESPONSES, serial, &response);
}

static void expect_at(struct rig *rig, uint64_t now_us, const char *events)
{
    session_advance(&rig->session, now_us);
    assert_slice_equal(buffer_slice(&rig->events), events);
    rig->events.size = 0;
}

/* The session is open, and has sent a and b. */
static int setup(void **state)
{
    static struct rig rig;
    rig = (struct rig){0};
    session_init(&rig.session, &(struct session_options){0, 1, &rig, send_message}, 0);
    set_route(&rig, ROUTE_READY, 1, 0);
    submit(&rig, "ab");
    expect_at(&rig, 0, "new:0 ");
    receive(&rig, MESSAGE_OPENED, 0, NULL);
    expect_at(&rig, 0, "send:ab ");
    *state = &rig;
    return 0;
}

static int teardown(void **state)
{
    struct rig *rig = *state;
    session_abort(&rig->session);
    buffer_fini(&rig->events);
    return session_is_idle(&rig->session) && rig->session.by_number.count == 0 ? 0 : -1;
}

static void test_what_has_no_kept_response_is_sent_again_before_newer_requests(void **state)
{
    struct rig *rig = *state;
    set_route(rig, ROUTE_READY, 2, 0);
    submit(rig, "c");
    expect_at(rig, 0, "open:0 ");

    respond(rig, 'a', 1, 0);
    expect_at(rig, 0, "answered:a ");
    receive(rig, MESSAGE_OPENED, 1, NULL);
    expect_at(rig, 0, "send:bc ");
}

static void test_a_kept_response_counts_once(void **state)
{
    struct rig *rig = *state;
    respond(rig, 'a', 1, RESPONSE_BLOCKED);
    respond(rig, 'a', 1, RESPONSE_BLOCKED);
    expect_at(rig, 0, "blocked:a ");
}

static void test_a_waiter_is_sent_again_to_the_next_server(void **state)
{
    struct rig *rig = *state;
    respond(rig, 'a', 1, RESPONSE_BLOCKED);
    set_route(rig, ROUTE_READY, 2, 0);
    expect_at(rig, 0, "blocked:a open:1 ");
    receive(rig, MESSAGE_OPENED, 1, NULL);
    expect_at(rig, 0, "send:ab ");
}

static void test_patience_counts_from_the_start_of_the_outage(void **state)
{
    struct rig *rig = *state;
    set_route(rig, ROUTE_AWAY, 1, SECOND_US);
    submit(rig, "c");
    set_route(rig, ROUTE_AWAY, 0, 2 * SECOND_US);
    expect_at(rig, SESSION_PATIENCE_US, "");
    expect_at(rig, SESSION_PATIENCE_US + SECOND_US, "overdue:a overdue:b refused:c ");

    submit(rig, "d");
    assert_true(session_has_work(&rig->session));
    expect_at(rig, SESSION_PATIENCE_US + SECOND_US, "refused:d ");
}

static void test_a_cancel_is_sent_only_to_the_server_that_has_the_request(void **state)
{
    struct rig *rig = *state;
    session_cancel(&rig->session, &rig->letters[0].request);
    expect_at(rig, 0, "send:- ");

    session_cancel(&rig->session, &rig->letters[1].request);
    set_route(rig, ROUTE_READY, 2, 0);
    expect_at(rig, 0, "open:0 ");
    receive(rig, MESSAGE_OPENED, 0, NULL);
    expect_at(rig, 0, "send:ab ");
}

static void test_an_expired_session_loses_what_it_has_sent_and_nothing_else(void **state)
{
    struct rig *rig = *state;
    respond(rig, 'a', 1, 0);
    set_route(rig, ROUTE_READY, 2, 0);
    submit(rig, "c");
    expect_at(rig, 0, "answered:a open:1 ");

    receive(rig, MESSAGE_EXPIRED, 1, NULL);
    expect_at(rig, 0, "lost:b new:0 ");
    receive(rig, MESSAGE_OPENED, 0, NULL);
    expect_at(rig, 0, "send:c ");
}

/* The route has left a server and come back to it, and the first response fell in between. */
static void test_nothing_overtakes_a_kept_response_that_was_missed(void **state)
{
    struct rig *rig = *state;
    set_route(rig, ROUTE_READY, 3, 0);
    expect_at(rig, 0, "open:0 ");
    respond(rig, 'b', 2, 0);
    respond(rig, 'a', 0, RESPONSE_TIMED_OUT);
    receive(rig, MESSAGE_OPENED, 2, NULL);
    expect_at(rig, 0, "");

    respond(rig, 'a', 1, RESPONSE_BLOCKED);
    respond(rig, 'b', 2, 0);
    receive(rig, MESSAGE_OPENED, 2, NULL);
    expect_at(rig, 0, "blocked:a answered:b send:a ");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SESSION_TEST(test_what_has_no_kept_response_is_sent_again_before_newer_requests),
        SESSION_TEST(test_a_kept_response_counts_once),
        SESSION_TEST(test_a_waiter_is_sent_again_to_the_next_server),
        SESSION_TEST(test_patience_counts_from_the_start_of_the_outage),
        SESSION_TEST(test_a_cancel_is_sent_only_to_the_server_that_has_the_request),
        SESSION_TEST(test_an_expired_session_loses_what_it_has_sent_and_nothing_else),
        SESSION_TEST(test_nothing_overtakes_a_kept_response_that_was_missed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
