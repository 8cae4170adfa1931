#include <errno.h>

#include "common/address.h"
#include "common/base.h"
#include "tests/testing.h"

#define DEFAULT_PORT 7379

static const struct address *parse(struct address *address, const char *text)
{
    assert_int_equal(address_parse(address, slice_of(text), DEFAULT_PORT), 0);
    return address;
}

#define ADDRESS(text) parse(&(struct address){0}, text)
#define assert_reads_as(given, expected) \
    assert_string_equal(address_format(ADDRESS(given)).text, expected)

static void test_port_is_given_or_default(void **state UNUSED)
{
    assert_reads_as("node-1.example:65535", "node-1.example:65535");
    assert_reads_as("node_1", "node_1:7379");
    assert_reads_as("127.0.0.1:1", "127.0.0.1:1");
    assert_reads_as("[::1]:80", "[::1]:80");
    assert_reads_as("[::1]", "[::1]:7379");
    assert_reads_as("2001:db8::80", "[2001:db8::80]:7379");
}

static void test_spellings_of_one_numeric_address_are_equal(void **state UNUSED)
{
    assert_true(address_equal(ADDRESS("[2001:DB8:0::01]:5"), ADDRESS("[2001:db8::1]:5")));
    assert_true(address_equal(ADDRESS("::ffff:192.0.2.1"), ADDRESS("192.0.2.1")));
    assert_false(address_equal(ADDRESS("192.0.2.1:5"), ADDRESS("192.0.2.1:6")));
    assert_false(address_equal(ADDRESS("192.0.2.1:5"), ADDRESS("192.0.2.2:5")));
}

static void test_malformed_addresses_are_refused(void **state UNUSED)
{
    static const char *const refused[] = {
        "",    ":80",   "a:", "a:0",  "a:65536", "a:-1",   "a:http", "a b",
        "a/b", "a:b:c", "[]", "[::1", "[::1]80", "[::1]:", "1.2.3",  "256.0.0.1",
    };
    struct address address;
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        if (address_parse(&address, slice_of(refused[i]), DEFAULT_PORT) != -EINVAL)
            fail_msg("\"%s\" was accepted", refused[i]);
    assert_int_equal(address_parse(&address, SLICE("a\0b"), DEFAULT_PORT), -EINVAL);
}

static void test_host_size_is_limited(void **state UNUSED)
{
    char host[ADDRESS_MAX_HOST_SIZE + 1];
    struct address address;
    memset(host, 'a', sizeof(host));
    assert_int_equal(address_parse(&address, (struct slice){host, sizeof(host) - 1}, 1), 0);
    assert_int_equal(address_parse(&address, (struct slice){host, sizeof(host)}, 1), -EINVAL);
}

static void test_only_numeric_hosts_become_socket_addresses(void **state UNUSED)
{
    static const char *const numeric[] = {"192.0.2.1:258", "[2001:db8::1]:258"};
    struct sockaddr_storage storage;
    for (size_t i = 0; i < COUNT_OF(numeric); i++) {
        assert_int_equal(address_to_socket(ADDRESS(numeric[i]), &storage), 0);
        struct address back = address_from_socket((struct sockaddr *)&storage);
        assert_string_equal(address_format(&back).text, numeric[i]);
    }
    assert_int_equal(address_to_socket(ADDRESS("localhost"), &storage), -EINVAL);
}

static void test_loopback_and_wildcard_are_recognised(void **state UNUSED)
{
    assert_true(address_is_loopback(ADDRESS("127.9.8.7")));
    assert_true(address_is_loopback(ADDRESS("0::1")));
    assert_false(address_is_loopback(ADDRESS("127.example")));
    assert_false(address_is_loopback(ADDRESS("0.0.0.0")));
    assert_true(address_is_wildcard(ADDRESS("0.0.0.0")));
    assert_true(address_is_wildcard(ADDRESS("0::0")));
    assert_false(address_is_wildcard(ADDRESS("::1")));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_port_is_given_or_default),
        cmocka_unit_test(test_spellings_of_one_numeric_address_are_equal),
        cmocka_unit_test(test_malformed_addresses_are_refused),
        cmocka_unit_test(test_host_size_is_limited),
        cmocka_unit_test(test_only_numeric_hosts_become_socket_addresses),
        cmocka_unit_test(test_loopback_and_wildcard_are_recognised),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
