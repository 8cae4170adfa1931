#include <errno.h>

#include "cluster/wire.h"
#include "common/crypto.h"
#include "tests/testing.h"

#define SECRET SLICE("secret")

/* Compares the fields from `first` up to, and without, `end`, which must have no padding between.
 */
#define assert_fields_equal(a, b, first, end) \
    assert_memory_equal(&(a).first, &(b).first, (size_t)((char *)&(a).end - (char *)&(a).first))

static const struct wire_hello sample_hello = {
    .from = 1,
    .to = 2,
    .serial = 3,
    .epoch = 4,
    .challenge = 5,
    .echo = 6,
    .probe = 7,
    .uptime_us = UINT64_MAX,
    .lease_us = 8,
    .link_kind = LINK_BROADCAST,
    .hears_broadcast = true,
    .name = {"a\0b", 3},
    .address = {"2001:db8::1", 7379},
};

static int decode_after_encoding(const struct wire_hello *hello, struct slice secret)
{
    struct buffer frame = {0};
    wire_encode_hello(&frame, hello, SECRET);
    struct wire_hello decoded;
    int result = wire_decode_hello(&decoded, buffer_slice(&frame), secret);
    buffer_fini(&frame);
    return result;
}

static void test_kind_tells_other_versions_from_junk(void **state UNUSED)
{
    assert_int_equal(wire_kind_of(SLICE("\3\1")), WIRE_HELLO);
    assert_int_equal(wire_kind_of(SLICE("\3\2")), WIRE_UPDATE);
    assert_int_equal(wire_kind_of(SLICE("\3\3")), 3);
    assert_int_equal(wire_kind_of(SLICE("\2\1")), -EPROTONOSUPPORT);
    assert_int_equal(wire_kind_of(SLICE("\4\1")), -EPROTONOSUPPORT);
    assert_int_equal(wire_kind_of(SLICE("\3")), -EBADMSG);
}

static void test_hello_comes_back_as_it_went(void **state UNUSED)
{
    struct buffer frame = {0};
    wire_encode_hello(&frame, &sample_hello, SECRET);
    struct wire_hello hello;

    assert_int_equal(wire_decode_hello(&hello, buffer_slice(&frame), SECRET), 0);

    assert_fields_equal(hello, sample_hello, from, hears_broadcast);
    assert_true(hello.hears_broadcast);
    assert_true(slice_equal(hello.name, sample_hello.name));
    assert_true(address_equal(&hello.address, &sample_hello.address));
    buffer_fini(&frame);
}

static void test_hello_with_any_bit_changed_or_of_another_size_is_refused(void **state UNUSED)
{
    struct buffer frame = {0};
    wire_encode_hello(&frame, &sample_hello, SECRET);
    struct wire_hello hello;
    for (size_t bit = 0; bit < 8 * frame.size; bit++) {
        uint8_t *byte = (uint8_t *)&frame.data[bit / 8];
        *byte ^= (uint8_t)(1 << bit % 8);
        assert_true(wire_decode_hello(&hello, buffer_slice(&frame), SECRET) < 0);
        *byte ^= (uint8_t)(1 << bit % 8);
        assert_int_equal(wire_decode_hello(&hello, (struct slice){frame.data, bit / 8}, SECRET),
                         -EBADMSG);
    }
    encode_u8(&frame, 0);
    assert_int_equal(wire_decode_hello(&hello, buffer_slice(&frame), SECRET), -EBADMSG);
    buffer_fini(&frame);
}

static void test_hello_needs_the_same_secret(void **state UNUSED)
{
    assert_int_equal(decode_after_encoding(&sample_hello, SLICE("Secret")), -EACCES);
    assert_int_equal(decode_after_encoding(&sample_hello, SLICE("")), -EACCES);
}

static void test_signed_hello_must_still_make_sense(void **state UNUSED)
{
    static const char long_name[CLUSTER_MAX_NAME_SIZE + 1];
    struct wire_hello hellos[] = {sample_hello, sample_hello, sample_hello, sample_hello};
    hellos[0].from = 0;
    hellos[1].link_kind = LINK_BROADCAST + 1;
    hellos[2].name = (struct slice){long_name, sizeof(long_name)};
    hellos[3].address.port = 0;
    for (size_t i = 0; i < COUNT_OF(hellos); i++)
        assert_int_equal(decode_after_encoding(&hellos[i], SECRET), -EBADMSG);
}

static void test_update_comes_back_with_the_batches_appended_to_it(void **state UNUSED)
{
    struct wire_update sent = {
        .serial = 1,
        .sent_us = 2,
        .settled = 3,
        .floor = 4,
        .floor_us = 5,
        .has_joined = true,
        .has_peer_list = true,
        .peer_list = SLICE("who"),
        .headers = SLICE("what"),
        .batches.position = 6,
    };
    struct buffer frame = {0};
    wire_encode_update(&frame, &sent);
    struct wire_update update;
    for (size_t size = 0; size < frame.size; size++)
        assert_int_equal(wire_decode_update(&update, (struct slice){frame.data, size}), -EBADMSG);
    buffer_append(&frame, SLICE("calls"));

    assert_int_equal(wire_decode_update(&update, buffer_slice(&frame)), 0);

    assert_fields_equal(update, sent, serial, has_peer_list);
    assert_true(update.has_peer_list);
    assert_slice_equal(update.peer_list, "who");
    assert_slice_equal(update.headers, "what");
    assert_int_equal(update.batches.position, 6);
    assert_slice_equal(update.batches.bytes, "calls");
    buffer_fini(&frame);
}

static void test_headers_are_read_up_to_one_that_is_cut_short(void **state UNUSED)
{
    struct wire_peer_header sent = {
        .to = 1,
        .epoch = 2,
        .waiting = true,
        .waits_from = 3,
        .lease_us = 12,
        .wants_echo = true,
        .heard_us = 4,
        .held_us = 5,
        .heard_serial = {6, 7},
        .answers = {8, {9, SLICE("answers")}},
        .unicasts = {{10, {11, SLICE("requests")}}, {12, {13, SLICE("consensus")}}},
    };
    struct buffer bytes = {0};
    wire_encode_peer_header(&bytes, &sent);
    wire_encode_peer_header(&bytes, &sent);
    struct slice headers = {bytes.data, bytes.size - 1};
    struct wire_peer_header header;

    assert_true(wire_next_peer_header(&headers, &header));
    assert_fields_equal(header, sent, to, waiting);
    assert_true(header.waiting && !header.congested && header.wants_echo);
    assert_fields_equal(header, sent, waits_from, congested);
    assert_fields_equal(header, sent, heard_us, answers.segment.bytes);
    for (enum unicast_lane lane = 0; lane < LANE_COUNT; lane++)
        assert_fields_equal(header, sent, unicasts[lane].acked, unicasts[lane].segment.bytes);
    assert_slice_equal(header.answers.segment.bytes, "answers");
    assert_slice_equal(header.unicasts[LANE_REQUESTS].segment.bytes, "requests");
    assert_slice_equal(header.unicasts[LANE_CONSENSUS].segment.bytes, "consensus");
    assert_false(wire_next_peer_header(&headers, &header));
    buffer_fini(&bytes);
}

static void test_peer_list_is_read_up_to_a_peer_without_an_incarnation(void **state UNUSED)
{
    struct buffer bytes = {0};
    wire_encode_peer(&bytes, &(struct wire_peer){9, {"node-1.example", 1}});
    wire_encode_peer(&bytes, &(struct wire_peer){0, {"node-2.example", 1}});
    struct slice peer_list = buffer_slice(&bytes);
    struct wire_peer peer;

    assert_true(wire_next_peer(&peer_list, &peer));
    assert_int_equal(peer.incarnation, 9);
    assert_string_equal(address_format(&peer.address).text, "node-1.example:1");
    assert_false(wire_next_peer(&peer_list, &peer));
    buffer_fini(&bytes);
}

/* Ends the structure that begins at `offset`, and fills the rest of `bytes`, as a later release
 * might. */
static void add_unknown_field(struct buffer *bytes, size_t offset)
{
    encode_bytes(bytes, SLICE("a field of the future"));
    encode_end(bytes, offset + sizeof(uint32_t));
}

static void test_unknown_fields_of_a_hello_are_signed_and_skipped(void **state UNUSED)
{
    struct buffer frame = {0};
    wire_encode_hello(&frame, &sample_hello, SECRET);
    frame.size -= CRYPTO_MAC_SIZE;
    add_unknown_field(&frame, 2);
    struct crypto_mac mac = crypto_sign(SECRET, buffer_slice(&frame));
    buffer_append(&frame, (struct slice){mac.bytes, sizeof(mac.bytes)});
    struct wire_hello hello;

    assert_int_equal(wire_decode_hello(&hello, buffer_slice(&frame), SECRET), 0);
    assert_true(address_equal(&hello.address, &sample_hello.address));

    frame.data[frame.size - CRYPTO_MAC_SIZE - 1]++;
    assert_int_equal(wire_decode_hello(&hello, buffer_slice(&frame), SECRET), -EACCES);
    buffer_fini(&frame);
}

static void test_unknown_fields_in_every_part_of_an_update_are_skipped(void **state UNUSED)
{
    struct buffer headers = {0};
    struct buffer peer_list = {0};
    struct buffer departures = {0};
    for (uint64_t i = 1; i <= 2; i++) {
        size_t offsets[] = {headers.size, peer_list.size, departures.size};
        wire_encode_peer_header(&headers, &(struct wire_peer_header){.to = i});
        wire_encode_peer(&peer_list, &(struct wire_peer){i, {"node.example", 1}});
        wire_encode_departure(&departures, &(struct wire_departure){i, 5, 6, true});
        add_unknown_field(&headers, offsets[0]);
        add_unknown_field(&peer_list, offsets[1]);
        add_unknown_field(&departures, offsets[2]);
    }
    struct buffer frame = {0};
    wire_encode_update(&frame, &(struct wire_update){.headers = buffer_slice(&headers),
                                                     .peer_list = buffer_slice(&peer_list),
                                                     .departures = buffer_slice(&departures)});
    add_unknown_field(&frame, 2);
    buffer_append(&frame, SLICE("calls"));
    struct wire_update update;

    assert_int_equal(wire_decode_update(&update, buffer_slice(&frame)), 0);

    assert_slice_equal(update.batches.bytes, "calls");
    for (uint64_t i = 1; i <= 2; i++) {
        struct wire_peer_header header;
        struct wire_peer peer;
        struct wire_departure word;
        assert_true(wire_next_peer_header(&update.headers, &header) && header.to == i);
        assert_true(wire_next_peer(&update.peer_list, &peer) && peer.incarnation == i);
        assert_true(wire_next_departure(&update.departures, &word) && word.incarnation == i &&
                    word.age_us == 5 && word.settled == 6 && word.has_ended);
    }
    assert_int_equal(update.headers.size + update.peer_list.size + update.departures.size, 0);
    buffer_fini(&frame);
    buffer_fini(&headers);
    buffer_fini(&peer_list);
    buffer_fini(&departures);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_kind_tells_other_versions_from_junk),
        cmocka_unit_test(test_hello_comes_back_as_it_went),
        cmocka_unit_test(test_hello_with_any_bit_changed_or_of_another_size_is_refused),
        cmocka_unit_test(test_hello_needs_the_same_secret),
        cmocka_unit_test(test_signed_hello_must_still_make_sense),
        cmocka_unit_test(test_update_comes_back_with_the_batches_appended_to_it),
        cmocka_unit_test(test_headers_are_read_up_to_one_that_is_cut_short),
        cmocka_unit_test(test_peer_list_is_read_up_to_a_peer_without_an_incarnation),
        cmocka_unit_test(test_unknown_fields_of_a_hello_are_signed_and_skipped),
        cmocka_unit_test(test_unknown_fields_in_every_part_of_an_update_are_skipped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
