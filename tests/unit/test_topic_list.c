#include "server/pubsub/topic_list.h"
#include "tests/testing.h"

#define MOST (3 * TOPIC_LIST_PAGE_LENGTH + 1)

static void test_list_keeps_its_topics_while_it_grows_and_shrinks(void **state UNUSED)
{
    static const uint32_t lengths[] = {1, 0, MOST, TOPIC_LIST_PAGE_LENGTH, MOST, 3, MOST, 0};
    static uint64_t places[MOST];
    struct topic_list list = {0};
    for (size_t step = 0; step < COUNT_OF(lengths); step++) {
        while (list.count < lengths[step])
            topic_list_push(&list, (struct topic *)&places[list.count]);
        while (list.count > lengths[step])
            topic_list_pop(&list);

        for (uint32_t i = 0; i < list.count; i++)
            assert_ptr_equal(*topic_list_at(&list, i), &places[i]);
        assert_in_range(list.capacity, list.count, 4 * list.count + 3);
    }
    assert_null(list.pages);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_list_keeps_its_topics_while_it_grows_and_shrinks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
