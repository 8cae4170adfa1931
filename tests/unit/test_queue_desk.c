#include "server/queue/desk.h"
#include "tests/testing.h"

#define DESK_TEST(test) cmocka_unit_test_setup_teardown(test, setup, teardown)

/* Each order's operations are one letter. `events` tells what became of them. */
struct rig {
    struct desk desk;
    struct order orders[4];
    struct buffer events;
};

static void send_request(void *context, uint64_t route_id UNUSED, struct blob *request)
{
    struct rig *rig = context;
    struct slice rest = request->bytes;
    struct message_head head;
    assert_true(message_next_head(&rest, &head));
    buffer_printf(&rig->events, "send:");
    for (struct wire_order order; message_next_order(&rest, &order);)
        buffer_append(&rig->events, order.kind == ORDER_CANCEL ? SLICE("-") : order.operations);
    buffer_printf(&rig->events, " ");
}

static void on_done(void *rig, struct order *order, struct outcome outcome)
{
    static const char *const names[] = {"applied", "refused", "parked", "unknown"};
    buffer_printf(&((struct rig *)rig)->events, "%s:%c ", names[outcome.kind],
                  order->operations.data[0]);
}

static void on_overdue(void *rig, struct order *order)
{
    buffer_printf(&((struct rig *)rig)->events, "overdue:%c ", order->operations.data[0]);
}

static void set_route(struct rig *rig, enum route_state state, uint64_t id, bool is_clean)
{
    struct route route = {.state = state, .id = id, .last_ended_cleanly = is_clean};
    desk_set_route(&rig->desk, &route, 0);
}

static int setup(void **state)
{
    static const struct desk_handlers handlers = {send_request, on_done, on_overdue};
    static struct rig rig;
    rig = (struct rig){0};
    desk_init(&rig.desk, 0, &handlers, &rig);
    set_route(&rig, ROUTE_READY, 1, false);
    *state = &rig;
    return 0;
}

static int teardown(void **state)
{
    struct rig *rig = *state;
    desk_abort(&rig->desk);
    buffer_fini(&rig->events);
    return desk_is_idle(&rig->desk) && rig->desk.weight == 0 ? 0 : -1;
}

static struct order *place(struct rig *rig, const char *letter, enum order_kind kind)
{
    struct order *order = &rig->orders[letter[0] - 'a'];
    *order = (struct order){.kind = kind, .operations = slice_of(letter)};
    desk_place(&rig->desk, order, 0);
    return order;
}

static void answer_first(struct rig *rig, enum outcome_kind kind)
{
    struct buffer message = {0};
    message_put_head(&message, (struct message_head){.type = MESSAGE_ANSWER});
    message_put_outcome(&message, (struct outcome){(uint8_t)kind, SLICE("")});
    desk_on_message(&rig->desk, buffer_slice(&message));
    buffer_fini(&message);
}

static void expect_at(struct rig *rig, uint64_t now_us, const char *events)
{
    desk_advance(&rig->desk, now_us);
    assert_slice_equal(buffer_slice(&rig->events), events);
    rig->events.size = 0;
}

static void test_what_a_short_answer_leaves_out_is_sent_before_newer_orders(void **state)
{
    struct rig *rig = *state;
    place(rig, "a", ORDER_PLAIN);
    place(rig, "b", ORDER_PLAIN);
    expect_at(rig, 0, "send:ab ");
    place(rig, "c", ORDER_PLAIN);
    expect_at(rig, 0, "");

    answer_first(rig, OUTCOME_APPLIED);

    expect_at(rig, 0, "applied:a send:bc ");
}

static void test_orders_are_sent_again_only_after_a_clean_end(void **state)
{
    struct rig *rig = *state;
    place(rig, "a", ORDER_BLOCKING);
    place(rig, "b", ORDER_PLAIN);
    expect_at(rig, 0, "send:ab ");
    answer_first(rig, OUTCOME_PARKED);
    expect_at(rig, 0, "send:b ");

    set_route(rig, ROUTE_READY, 2, true);
    expect_at(rig, 0, "send:ab ");

    place(rig, "c", ORDER_PLAIN);
    set_route(rig, ROUTE_READY, 3, false);
    expect_at(rig, 0, "unknown:a unknown:b send:c ");
}

static void test_patience_ends_for_all_but_a_waiter_with_time_left(void **state)
{
    struct rig *rig = *state;
    place(rig, "a", ORDER_PLAIN);
    expect_at(rig, 0, "send:a ");
    set_route(rig, ROUTE_AWAY, 1, false);
    place(rig, "b", ORDER_PLAIN);
    place(rig, "c", ORDER_BLOCKING);
    desk_expire(&rig->desk, place(rig, "d", ORDER_BLOCKING));

    expect_at(rig, DESK_PATIENCE_US - SECOND_US, "refused:d ");
    expect_at(rig, DESK_PATIENCE_US, "overdue:a refused:b ");
}

static void test_a_refusal_does_not_overtake_an_order_that_was_sent(void **state)
{
    struct rig *rig = *state;
    place(rig, "a", ORDER_PLAIN);
    expect_at(rig, 0, "send:a ");
    place(rig, "b", ORDER_PLAIN);
    desk_set_route(&rig->desk, &(struct route){.state = ROUTE_AWAY, .id = 1}, SECOND_US);

    expect_at(rig, DESK_PATIENCE_US, "");
    expect_at(rig, DESK_PATIENCE_US + SECOND_US, "overdue:a refused:b ");
}

static void test_a_waiter_that_expires_on_its_way_is_tried_once(void **state)
{
    struct rig *rig = *state;
    desk_expire(&rig->desk, place(rig, "a", ORDER_BLOCKING));
    expect_at(rig, 0, "send:a ");

    answer_first(rig, OUTCOME_PARKED);

    expect_at(rig, 0, "send:- ");
}

static void test_a_put_back_that_is_lost_with_its_route_is_reported(void **state)
{
    struct rig *rig = *state;
    struct buffer pop = {0}, result = {0};
    message_put_operation(
        &pop, &(struct operation){.code = OPERATION_POP, .names = SLICE(""), .values = SLICE("")});
    message_put_result(&result, (struct result){.shape = RESULT_BULK, .values = SLICE("job")});
    desk_put_back(&rig->desk, buffer_slice(&pop), buffer_slice(&result));
    desk_advance(&rig->desk, 0);

    assert_int_equal(desk_set_route(&rig->desk, &(struct route){.state = ROUTE_AWAY}, 0), 1);

    assert_true(desk_is_idle(&rig->desk));
    buffer_fini(&pop);
    buffer_fini(&result);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DESK_TEST(test_what_a_short_answer_leaves_out_is_sent_before_newer_orders),
        DESK_TEST(test_orders_are_sent_again_only_after_a_clean_end),
        DESK_TEST(test_patience_ends_for_all_but_a_waiter_with_time_left),
        DESK_TEST(test_a_refusal_does_not_overtake_an_order_that_was_sent),
        DESK_TEST(test_a_waiter_that_expires_on_its_way_is_tried_once),
        DESK_TEST(test_a_put_back_that_is_lost_with_its_route_is_reported),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
