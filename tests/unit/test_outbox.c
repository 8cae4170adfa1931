#include "common/memory.h"
#include "server/net/outbox.h"
#include "tests/testing.h"

#define MAX_VECTORS 8

struct fixture {
    struct outbox outbox;
    struct stats stats;
};

static uint64_t memory_of(const struct fixture *fixture)
{
    return stats_get(&fixture->stats, STAT_CLIENT_MEMORY);
}

static int set_up(void **state)
{
    *state = NEW(struct fixture);
    return 0;
}

static int tear_down(void **state)
{
    struct fixture *fixture = *state;
    outbox_fini(&fixture->outbox, &fixture->stats);
    assert_int_equal(memory_of(fixture), 0);
    free(fixture);
    return 0;
}

/* Acts as a socket with room for `room` bytes. */
static void write_out(struct fixture *fixture, size_t room, struct buffer *written)
{
    struct iovec vectors[MAX_VECTORS];
    size_t count = outbox_peek(&fixture->outbox, vectors, MAX_VECTORS);
    size_t size = 0;
    for (size_t i = 0; i < count; i++) {
        struct slice part = {vectors[i].iov_base, MIN(vectors[i].iov_len, room - size)};
        buffer_append(written, part);
        size += part.size;
    }
    outbox_consume(&fixture->outbox, &fixture->stats, size);
}

static void assert_writes(struct fixture *fixture, const char *expected)
{
    struct buffer written = {0};
    write_out(fixture, SIZE_MAX, &written);
    assert_slice_equal(buffer_slice(&written), expected);
    buffer_fini(&written);
}

static void add_random_piece(struct fixture *fixture, unsigned *seed, struct buffer *sent)
{
    size_t size = 1 + test_random(seed, test_random(seed, 20) == 0 ? 50 * KIB : 100);
    char *bytes = buffer_extend(sent, size);
    for (size_t i = 0; i < size; i++)
        bytes[i] = (char)test_random(seed, 256);

    struct slice piece = {bytes, size};
    if (test_random(seed, 10) == 0) {
        struct shared_buffer *shared = shared_buffer_new(&fixture->stats, blob_copy(piece));
        outbox_share(&fixture->outbox, &fixture->stats, shared, shared->blob->bytes);
        shared_buffer_unref(&fixture->stats, shared);
    } else if (!outbox_try_append(&fixture->outbox, SLICE(""), piece)) {
        outbox_append(&fixture->outbox, &fixture->stats, piece);
    }
}

static void test_bytes_leave_in_order_however_they_are_added_and_written(void **state)
{
    struct fixture *fixture = *state;
    unsigned seed = test_seed();
    struct buffer sent = {0};
    struct buffer written = {0};
    for (int step = 0; step < 5000; step++) {
        if (test_random(&seed, 5) > 0)
            add_random_piece(fixture, &seed, &sent);
        else
            write_out(fixture, test_random(&seed, 16 * KIB), &written);
        assert_int_equal(fixture->outbox.size, sent.size - written.size);
        assert_true(memory_of(fixture) >= fixture->outbox.size);
    }
    while (fixture->outbox.size > 0)
        write_out(fixture, SIZE_MAX, &written);

    assert_true(slice_equal(buffer_slice(&written), buffer_slice(&sent)));
    assert_int_equal(memory_of(fixture), 0);
    buffer_fini(&sent);
    buffer_fini(&written);
}

static void test_shared_bytes_count_once_and_until_the_last_outbox_lets_go(void **state)
{
    struct fixture *fixture = *state;
    struct buffer message = {0};
    buffer_printf(&message, "%-*s", (int)MIB, "shared");
    struct shared_buffer *shared = shared_buffer_new(&fixture->stats, blob_from_buffer(&message));
    struct outbox other = {0};

    outbox_share(&other, &fixture->stats, shared, shared->blob->bytes);
    outbox_share(&fixture->outbox, &fixture->stats, shared,
                 (struct slice){shared->blob->bytes.data, strlen("shared")});
    shared_buffer_unref(&fixture->stats, shared);
    assert_in_range(memory_of(fixture), MIB, MIB + KIB);

    outbox_fini(&other, &fixture->stats);
    assert_in_range(memory_of(fixture), MIB, MIB + KIB);
    assert_writes(fixture, "shared");
    assert_int_equal(memory_of(fixture), 0);
}

static void test_an_outbox_is_usable_after_it_was_dropped(void **state)
{
    struct fixture *fixture = *state;
    outbox_append(&fixture->outbox, &fixture->stats, SLICE("dropped"));

    outbox_fini(&fixture->outbox, &fixture->stats);

    assert_false(outbox_try_append(&fixture->outbox, SLICE(""), SLICE("x")));
    outbox_append(&fixture->outbox, &fixture->stats, SLICE("fresh"));
    assert_writes(fixture, "fresh");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(
            test_bytes_leave_in_order_however_they_are_added_and_written, set_up, tear_down),
        cmocka_unit_test_setup_teardown(
            test_shared_bytes_count_once_and_until_the_last_outbox_lets_go, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_an_outbox_is_usable_after_it_was_dropped, set_up,
                                        tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
