#include "common/memory.h"
#include "server/pubsub/pubsub.h"
#include "tests/testing.h"

#define UNKNOWN_FUNCTION 250
#define OUR_FUNCTION 251

struct fixture {
    struct hash_key key;
    struct stats stats;
    struct client_set clients;
    struct pubsub pubsub;
    struct function_table table;
    struct buffer records;
    struct batch_result result;
};

static uint32_t measure_body(void *owner UNUSED, const struct record *record,
                             const struct batch_run *run UNUSED)
{
    return (uint32_t)record->body.size;
}

static int set_up(void **state)
{
    struct fixture *fixture = *state = NEW(struct fixture);
    fixture->clients.net.stats = &fixture->stats;
    pubsub_init(&fixture->pubsub, &fixture->clients, &fixture->key, (struct registry_summary){0},
                &fixture->table);
    return 0;
}

static int tear_down(void **state)
{
    struct fixture *fixture = *state;
    pubsub_fini(&fixture->pubsub);
    buffer_fini(&fixture->records);
    batch_result_fini(&fixture->result);
    free(fixture);
    return 0;
}

static void add_function(struct fixture *fixture, unsigned flags)
{
    function_table_add(&fixture->table,
                       &(struct function){OUR_FUNCTION, flags, .run = measure_body}, 1, fixture);
}

static void add_call(struct fixture *fixture, uint8_t function, uint8_t kind)
{
    record_append(&fixture->records, &(struct record){function, kind, .name = SLICE("name"),
                                                      .body = SLICE("seven b")});
}

static void run(struct fixture *fixture, bool is_foreign)
{
    function_table_run(&fixture->table, buffer_slice(&fixture->records),
                       &(struct batch_run){.is_foreign = is_foreign, .result = &fixture->result});
}

static void assert_counts(const struct fixture *fixture, const uint32_t *counts, size_t size)
{
    assert_int_equal(batch_result_size(&fixture->result), size);
    assert_memory_equal(batch_result_counts(&fixture->result), counts, size * sizeof(*counts));
}

static void test_unknown_functions_and_kinds_count_zero_and_hide_nothing(void **state)
{
    struct fixture *fixture = *state;
    add_function(fixture, 0);
    add_call(fixture, PUBSUB_PUBLISH, TOPIC_CHANNEL);
    add_call(fixture, UNKNOWN_FUNCTION, 0);
    add_call(fixture, OUR_FUNCTION, 0);
    for (unsigned function = PUBSUB_PUBLISH; function <= PUBSUB_LIST_MATCHES; function++)
        add_call(fixture, (uint8_t)function, UINT8_MAX);
    add_call(fixture, OUR_FUNCTION, 0);

    run(fixture, true);

    assert_counts(fixture, (uint32_t[]){0, 0, 7, 0, 0, 0, 0, 7}, 8);
}

static void test_function_for_one_node_is_not_run_for_another_member(void **state)
{
    struct fixture *fixture = *state;
    add_function(fixture, FUNCTION_NODE_ONLY);
    add_call(fixture, OUR_FUNCTION, 0);

    run(fixture, false);
    run(fixture, true);

    assert_counts(fixture, (uint32_t[]){7, 0}, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(
            test_unknown_functions_and_kinds_count_zero_and_hide_nothing, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_function_for_one_node_is_not_run_for_another_member,
                                        set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
