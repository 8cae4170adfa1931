#include "common/base.h"
#include "common/crypto.h"
#include "tests/testing.h"

/* RFC 4231, test case 2. */
#define KEY SLICE("Jefe")
#define MESSAGE SLICE("what do ya want for nothing?")
#define MAC                                                                  \
    SLICE("\x5b\xdc\xc1\x46\xbf\x60\x75\x4e\x6a\x04\x24\x26\x08\x95\x75\xc7" \
          "\x5a\x00\x3f\x08\x9d\x27\x39\x83\x9d\xec\x58\xb9\x64\xec\x38\x43")

static void test_signature_is_the_published_one(void **state UNUSED)
{
    struct crypto_mac mac = crypto_sign(KEY, MESSAGE);
    assert_memory_equal(mac.bytes, MAC.data, CRYPTO_MAC_SIZE);
    assert_true(crypto_verify(KEY, MESSAGE, MAC));
}

static void test_any_change_fails_verification(void **state UNUSED)
{
    assert_false(crypto_verify(SLICE("jefe"), MESSAGE, MAC));
    assert_false(crypto_verify(KEY, SLICE("something else"), MAC));
    for (size_t i = 0; i < CRYPTO_MAC_SIZE; i++) {
        struct crypto_mac mac = crypto_sign(KEY, MESSAGE);
        assert_false(crypto_verify(KEY, MESSAGE, (struct slice){mac.bytes, i}));
        mac.bytes[i] ^= 1;
        assert_false(crypto_verify(KEY, MESSAGE, (struct slice){mac.bytes, CRYPTO_MAC_SIZE}));
    }
}

static void test_key_may_be_empty(void **state UNUSED)
{
    /* HMAC pads its key with zeros, so these two keys are the same. */
    struct crypto_mac empty = crypto_sign((struct slice){0}, MESSAGE);
    struct crypto_mac zero = crypto_sign(SLICE("\0"), MESSAGE);
    assert_memory_equal(empty.bytes, zero.bytes, CRYPTO_MAC_SIZE);
}

static void test_random_bytes_differ_between_calls(void **state UNUSED)
{
    char first[16] = {0};
    char second[16] = {0};
    crypto_random(first, sizeof(first));
    crypto_random(second, sizeof(second));
    assert_memory_not_equal(first, second, sizeof(first));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_signature_is_the_published_one),
        cmocka_unit_test(test_any_change_fails_verification),
        cmocka_unit_test(test_key_may_be_empty),
        cmocka_unit_test(test_random_bytes_differ_between_calls),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
