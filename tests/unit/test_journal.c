#include "cluster/journal.h"
#include "tests/testing.h"

/* Holds "abc", "" and "defgh", tagged 1, 2 and 3. */
#define FIRST_END (JOURNAL_HEADER_SIZE + 3)
#define SECOND_END (FIRST_END + JOURNAL_HEADER_SIZE)
#define THIRD_END (SECOND_END + JOURNAL_HEADER_SIZE + 5)
static struct journal three_messages(void)
{
    static const char *const bodies[] = {"abc", "", "defgh"};
    struct journal journal;
    journal_init(&journal);
    for (size_t i = 0; i < COUNT_OF(bodies); i++) {
        struct blob *body = blob_copy(slice_of(bodies[i]));
        journal_append(&journal, i + 1, body);
        blob_unref(body);
    }
    return journal;
}

static void test_stream_can_be_cut_anywhere(void **state UNUSED)
{
    static const char stream[] = "\1\0\0\0\0\0\0\0\3\0\0\0abc"
                                 "\2\0\0\0\0\0\0\0\0\0\0\0"
                                 "\3\0\0\0\0\0\0\0\5\0\0\0defgh";
    struct journal journal = three_messages();
    assert_int_equal(journal.head, sizeof(stream) - 1);
    for (size_t from = 0; from <= journal.head; from++) {
        for (size_t to = from; to <= journal.head; to++) {
            struct buffer out = {0};
            journal_read(&journal, from, to, &out);
            assert_true(slice_equal(buffer_slice(&out), (struct slice){stream + from, to - from}));
            buffer_fini(&out);
        }
    }
    journal_fini(&journal);
}

static void test_position_between_messages_belongs_to_the_later(void **state UNUSED)
{
    struct journal journal = three_messages();
    assert_int_equal(journal_find(&journal, FIRST_END - 1)->tag, 1);
    assert_int_equal(journal_find(&journal, FIRST_END)->tag, 2);
    assert_null(journal_find(&journal, THIRD_END));

    assert_int_equal(journal_count_after(&journal, FIRST_END - 1), 3);
    assert_int_equal(journal_count_after(&journal, FIRST_END), 2);
    assert_int_equal(journal_count_after(&journal, THIRD_END), 0);
    journal_fini(&journal);
}

static void test_dropping_moves_the_floor_and_keeps_positions(void **state UNUSED)
{
    struct journal journal = three_messages();
    journal_drop_oldest(&journal);
    journal_drop_oldest(&journal);

    assert_int_equal(journal.floor, SECOND_END);
    assert_int_equal(journal.floor_tag, 2);
    assert_null(journal_find(&journal, SECOND_END - 1));
    assert_int_equal(journal_oldest(&journal)->end, THIRD_END);
    struct buffer out = {0};
    journal_read(&journal, THIRD_END - 4, THIRD_END, &out);
    assert_slice_equal(buffer_slice(&out), "efgh");
    buffer_fini(&out);
    journal_fini(&journal);
}

static void test_memory_counts_bookkeeping_and_returns_to_zero(void **state UNUSED)
{
    struct journal journal = three_messages();
    assert_true(journal_memory(&journal) > THIRD_END + 3 * sizeof(struct journal_entry));
    size_t after_first = journal_memory_after(&journal, FIRST_END);

    journal_drop_oldest(&journal);
    assert_int_equal(journal_memory(&journal), after_first);
    assert_int_equal(journal_memory_after(&journal, 0), after_first);

    journal_drop_oldest(&journal);
    journal_drop_oldest(&journal);
    assert_null(journal_oldest(&journal));
    assert_int_equal(journal_memory(&journal), 0);
    journal_fini(&journal);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_stream_can_be_cut_anywhere),
        cmocka_unit_test(test_position_between_messages_belongs_to_the_later),
        cmocka_unit_test(test_dropping_moves_the_floor_and_keeps_positions),
        cmocka_unit_test(test_memory_counts_bookkeeping_and_returns_to_zero),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
