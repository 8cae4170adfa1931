#include "cluster/assembler.h"
#include "common/memory.h"
#include "tests/testing.h"

#define MESSAGE_COUNT 200

/* A journal of messages tagged with their index, and an assembler that is to get them. */
struct stream {
    unsigned seed;
    struct journal journal;
    struct assembler assembler;
    size_t next; /* the index that must come out next */
};

static int stream_new(void **state)
{
    struct stream *stream = NEW(struct stream);
    stream->seed = test_seed();
    journal_init(&stream->journal);
    for (size_t i = 0; i < MESSAGE_COUNT; i++) {
        struct buffer bytes = {0};
        for (size_t size = i % 7 * 10; size > 0; size--)
            encode_u8(&bytes, (uint8_t)test_random(&stream->seed, 256));
        struct blob *body = blob_from_buffer(&bytes);
        journal_append(&stream->journal, i, body);
        blob_unref(body);
    }
    *state = stream;
    return 0;
}

static int stream_free(void **state)
{
    struct stream *stream = *state;
    journal_fini(&stream->journal);
    assembler_fini(&stream->assembler);
    free(stream);
    return 0;
}

static const struct journal_entry *entry_at(const struct stream *stream, size_t index)
{
    return ring_at(&stream->journal.entries, index);
}

/* Hands over one segment, and checks each message that comes out. */
static void offer(struct stream *stream, uint64_t from, uint64_t to)
{
    struct buffer bytes = {0};
    journal_read(&stream->journal, from, MIN(to, stream->journal.head), &bytes);
    struct wire_segment segment = {from, buffer_slice(&bytes)};
    struct assembled message;
    for (; assembler_next(&stream->assembler, &segment, &message); stream->next++) {
        const struct journal_entry *entry = entry_at(stream, stream->next);
        assert_int_equal(message.tag, stream->next);
        assert_int_equal(message.end, entry->end);
        assert_int_equal(message.start, entry->end - entry->body->bytes.size - JOURNAL_HEADER_SIZE);
        assert_true(slice_equal(message.body->bytes, entry->body->bytes));
        blob_unref(message.body);
    }
    assembler_keep(&stream->assembler, segment);
    buffer_fini(&bytes);
}

static void test_messages_come_out_of_single_bytes(void **state)
{
    struct stream *stream = *state;
    for (uint64_t position = 0; position < stream->journal.head; position++)
        offer(stream, position, position + 1);
    assert_int_equal(stream->next, MESSAGE_COUNT);
}

static void test_repeated_overlapping_and_early_segments_give_each_message_once(void **state)
{
    struct stream *stream = *state;
    for (int offers = 0; stream->next < MESSAGE_COUNT; offers++) {
        assert_true(offers < 10000);
        uint64_t from =
            MAX(stream->assembler.position, 100) - 100 + test_random(&stream->seed, 400);
        from = MIN(from, stream->journal.head);
        offer(stream, from, from + test_random(&stream->seed, 100));
    }
    offer(stream, 0, stream->journal.head);
    assert_int_equal(stream->next, MESSAGE_COUNT);
}

static void test_only_so_many_early_segments_are_kept(void **state)
{
    struct stream *stream = *state;
    for (size_t i = 1; i < 2 * ASSEMBLER_MAX_EARLY; i++)
        offer(stream, entry_at(stream, i - 1)->end, entry_at(stream, i)->end);
    assert_int_equal(stream->next, 0);

    offer(stream, 0, entry_at(stream, 0)->end);

    assert_int_equal(stream->next, 1 + ASSEMBLER_MAX_EARLY);
    assert_int_equal(stream->assembler.early_count, 0);
}

static void test_skipping_drops_the_unfinished_message(void **state)
{
    struct stream *stream = *state;
    offer(stream, 0, entry_at(stream, 3)->end - 1);
    assert_int_equal(stream->next, 3);

    assembler_skip(&stream->assembler, entry_at(stream, 9)->end);
    stream->next = 10;
    offer(stream, 0, stream->journal.head);

    assert_int_equal(stream->next, MESSAGE_COUNT);
}

static void test_announced_size_reserves_no_memory(void **state)
{
    struct stream *stream = *state;
    struct wire_segment segment = {0, SLICE("\0\0\0\0\0\0\0\0\xff\xff\xff\xffxyz")};
    struct assembled message;

    assert_false(assembler_next(&stream->assembler, &segment, &message));

    assert_in_range(stream->assembler.body.capacity, 3, KIB);
}

#define STREAM_TEST(test) cmocka_unit_test_setup_teardown(test, stream_new, stream_free)

int main(void)
{
    const struct CMUnitTest tests[] = {
        STREAM_TEST(test_messages_come_out_of_single_bytes),
        STREAM_TEST(test_repeated_overlapping_and_early_segments_give_each_message_once),
        STREAM_TEST(test_only_so_many_early_segments_are_kept),
        STREAM_TEST(test_skipping_drops_the_unfinished_message),
        STREAM_TEST(test_announced_size_reserves_no_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
