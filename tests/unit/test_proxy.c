#include <errno.h>

#include "server/net/network_list.h"
#include "server/net/proxy_header.h"
#include "tests/testing.h"

#define V2 "\r\n\r\n\0\r\nQUIT\n"
#define V4_ENDS "\xc0\0\2\7\x0a\0\0\1\x30\x39\x18\xeb"
#define V6_HOST "\x20\x01\x0d\xb8\0\0\0\0\0\0\0\0\0\0\0"

static void test_header_names_its_client_once_it_is_whole(void **state UNUSED)
{
    const struct {
        struct slice header;
        const char *client;
    } examples[] = {
        {SLICE("PROXY TCP4 192.0.2.7 10.0.0.1 12345 6379\r\n"), "192.0.2.7:12345"},
        {SLICE("PROXY TCP6 2001:db8::7 ::1 65535 0\r\n"), "[2001:db8::7]:65535"},
        {SLICE("PROXY TCP6 ::ffff:192.0.2.7 ::1 1 2\r\n"), "192.0.2.7:1"},
        {SLICE("PROXY UNKNOWN\r\n"), ""},
        {SLICE("PROXY UNKNOWN a b c d e f\r\n"), ""},
        {SLICE(V2 "\x21\x11\0\x0c" V4_ENDS), "192.0.2.7:12345"},
        {SLICE(V2 "\x21\x11\0\x10" V4_ENDS "\4\0\1x"), "192.0.2.7:12345"},
        {SLICE(V2 "\x21\x21\0\x24" V6_HOST "\7" V6_HOST "\1\x30\x39\0\1"), "[2001:db8::7]:12345"},
        {SLICE(V2 "\x20\0\0\0"), ""},
        {SLICE(V2 "\x20\x11\0\x0c" V4_ENDS), ""},
        {SLICE(V2 "\x21\x12\0\x0c" V4_ENDS), ""},
    };
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        struct slice header = examples[i].header;
        union socket_address source = {0};
        for (size_t size = 0; size < header.size; size++)
            assert_int_equal(proxy_header_parse((struct slice){header.data, size}, &source), 0);
        /* With the literal's terminator, as what follows. */
        assert_int_equal(proxy_header_parse((struct slice){header.data, header.size + 1}, &source),
                         header.size);
        struct address client = address_from_socket(&source.any);
        assert_string_equal(source.any.sa_family ? address_format(&client).text : "",
                            examples[i].client);
    }
}

static void test_bad_header_is_refused(void **state UNUSED)
{
    const struct {
        struct slice input;
        ssize_t error;
    } examples[] = {
        {SLICE("*"), -ENOMSG},
        {SLICE("PING\r\n"), -ENOMSG},
        {SLICE("PROXY \r\n"), -EINVAL},
        {SLICE("PROXY UNKNOWN\n"), -EINVAL},
        {SLICE("PROXY TCP4 1.2.3.4 1.2.3.4 1\r\n"), -EINVAL},
        {SLICE("PROXY TCP4 1.2.3.4 1.2.3.4 1 2 3\r\n"), -EINVAL},
        {SLICE("PROXY TCP4 1.2.3.4 1.2.3.4 1 2\0\r\n"), -EINVAL},
        {SLICE("PROXY TCP4 1.2.3.4 1.2.3.4 65536 2\r\n"), -EINVAL},
        {SLICE("PROXY TCP4 1.2.3.4 1.2.3.4 01 2\r\n"), -EINVAL},
        {SLICE("PROXY TCP4 ::1 ::1 1 2\r\n"), -EINVAL},
        {SLICE("PROXY TCP4 1.2.3.4 host 1 2\r\n"), -EINVAL},
        {SLICE(V2 "\x11\x11\0\x0c"), -EINVAL},
        {SLICE(V2 "\x22\x11\0\x0c"), -EINVAL},
        {SLICE(V2 "\x21\x21\0\x0c" V4_ENDS), -EINVAL},
        {SLICE(V2 "\x21\x41\0\x0c" V4_ENDS), -EINVAL},
        {SLICE(V2 "\x21\x11\x0f\xf1"), -E2BIG},
    };
    for (size_t i = 0; i < COUNT_OF(examples); i++)
        assert_int_equal(proxy_header_parse(examples[i].input, &(union socket_address){0}),
                         examples[i].error);
}

static void test_network_holds_exactly_its_addresses(void **state UNUSED)
{
    static const struct {
        const char *network, *inside, *outside;
    } examples[] = {
        {"10.0.0.1", "10.0.0.1", "10.0.0.0"},
        {"10.0.0.128/25", "10.0.0.255", "10.0.0.127"},
        {"0.0.0.0/0", "255.1.2.3", "::1"},
        {"::/0", "2001:db8::1", "10.0.0.1"},
        {"2001:db8::/33", "2001:db8:7fff::1", "2001:db8:8000::"},
        {"::ffff:10.0.0.0/104", "10.9.9.9", "unknown"},
    };
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        struct network_list list = {0};
        struct address inside = address_of(examples[i].inside, 1);
        struct address outside = address_of(examples[i].outside, 1);
        assert_int_equal(network_list_add(&list, slice_of(examples[i].network)), 0);
        assert_true(network_list_contains(&list, &inside));
        assert_false(network_list_contains(&list, &outside));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_header_names_its_client_once_it_is_whole),
        cmocka_unit_test(test_bad_header_is_refused),
        cmocka_unit_test(test_network_holds_exactly_its_addresses),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
