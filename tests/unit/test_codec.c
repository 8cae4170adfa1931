#include "common/codec.h"
#include "tests/testing.h"

#define SAMPLE                               \
    SLICE("\xf1"                             \
          "\x04\x03\x02\xf1"                 \
          "\x08\x07\x06\x05\x04\x03\x02\xf1" \
          "\x03\0\0\0a\0b")

static void test_fields_are_written_little_endian(void **state UNUSED)
{
    struct buffer out = {0};
    encode_u8(&out, 0xf1);
    encode_u32(&out, 0xf1020304);
    encode_u64(&out, 0xf102030405060708);
    encode_bytes(&out, SLICE("a\0b"));
    assert_true(slice_equal(buffer_slice(&out), SAMPLE));
    buffer_fini(&out);
}

static void test_fields_are_read_back(void **state UNUSED)
{
    struct decoder in = {.rest = SAMPLE};
    assert_int_equal(decode_u8(&in), 0xf1);
    assert_int_equal(decode_u32(&in), 0xf1020304);
    assert_int_equal(decode_u64(&in), 0xf102030405060708);
    assert_true(slice_equal(decode_bytes(&in), SLICE("a\0b")));
    assert_false(in.failed);
    assert_int_equal(in.rest.size, 0);
}

static void test_short_read_fails_and_yields_zeros_from_then_on(void **state UNUSED)
{
    struct decoder in = {.rest = SLICE("abc")};
    assert_int_equal(decode_u32(&in), 0);
    assert_int_equal(decode_u8(&in), 0);
    assert_int_equal(decode_bytes(&in).size, 0);
    assert_true(in.failed);
}

static void test_size_beyond_the_input_fails(void **state UNUSED)
{
    struct decoder in = {.rest = SLICE("\x04\0\0\0xyz")};
    assert_int_equal(decode_bytes(&in).size, 0);
    assert_true(in.failed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_fields_are_written_little_endian),
        cmocka_unit_test(test_fields_are_read_back),
        cmocka_unit_test(test_short_read_fails_and_yields_zeros_from_then_on),
        cmocka_unit_test(test_size_beyond_the_input_fails),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
