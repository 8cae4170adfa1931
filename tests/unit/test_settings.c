#include <errno.h>
#include <unistd.h>

#include "server/settings/settings.h"
#include "tests/testing.h"

#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})
#define FLAGS(...) LIST("fanbus", __VA_ARGS__)
#define NO_FLAGS LIST("fanbus")
#define NO_VARIABLES ((const char *const[]){NULL})
#define SECRET "hunter2hunter2hu"

/* The tests run in a folder of their own, which can hold the files "f.yaml" and "key". */
struct fixture {
    size_t memory_share; /* zero for 1 GiB */
    char folder[sizeof("/tmp/fanbus-settings-XXXXXX")];
    struct settings settings;
    enum settings_action action;
    struct buffer text; /* the error, or else "\nname=value" for each setting; terminated */
};

struct example {
    const char *input;
    const char *expected; /* a part of the fixture's text */
};

static int set_up(void **state)
{
    static struct fixture fixture = {.folder = "/tmp/fanbus-settings-XXXXXX"};
    *state = &fixture;
    return mkdtemp(fixture.folder) ? chdir(fixture.folder) : -1;
}

static int tear_down(void **state)
{
    struct fixture *fixture = *state;
    settings_fini(&fixture->settings);
    buffer_fini(&fixture->text);
    unlink("f.yaml");
    unlink("key");
    return rmdir(fixture->folder);
}

static void write_file(const char *path, struct slice contents)
{
    FILE *file = fopen(path, "wb");
    assert_non_null(file);
    assert_int_equal(fwrite(contents.data, 1, contents.size, file), contents.size);
    assert_int_equal(fclose(file), 0);
}

static void on_setting(void *context, const char *name, struct slice value)
{
    buffer_printf(context, "\n%s=%.*s", name, (int)value.size, value.data);
}

/* Every load also checks that an error is one line, and that the secret is never shown. */
static int load(struct fixture *fixture, const char *const *flags, const char *const *variables)
{
    settings_fini(&fixture->settings);
    fixture->text.size = 0;
    int result = settings_load(&fixture->settings, &fixture->action, (char *const *)flags,
                               (char *const *)variables,
                               fixture->memory_share ? fixture->memory_share : GIB, &fixture->text);
    if (result == 0) {
        settings_visit(&fixture->settings, on_setting, &fixture->text);
    } else {
        assert_int_equal(result, -EINVAL);
        assert_true(fixture->text.size > 0);
        for (size_t i = 0; i < fixture->text.size; i++)
            assert_in_range(fixture->text.data[i], ' ', '~');
    }
    buffer_append(&fixture->text, SLICE("\n\0"));
    assert_null(strstr(fixture->text.data, "hunter2"));
    return result;
}

static int load_yaml(struct fixture *fixture, struct slice contents)
{
    write_file("f.yaml", contents);
    return load(fixture, FLAGS("--config", "f.yaml"), NO_VARIABLES);
}

static void assert_says(const struct fixture *fixture, const char *part)
{
    if (!strstr(fixture->text.data, part))
        fail_msg("no <%s> in <%s>", part, fixture->text.data);
}

static void assert_refused(struct fixture *fixture, const char *const *flags, const char *part)
{
    assert_int_equal(load(fixture, flags, NO_VARIABLES), -EINVAL);
    assert_says(fixture, part);
}

static void assert_files(struct fixture *fixture, const struct example *examples, size_t count,
                         int expected_result)
{
    for (size_t i = 0; i < count; i++) {
        int result = load_yaml(fixture, slice_of(examples[i].input));
        assert_says(fixture, examples[i].expected);
        assert_int_equal(result, expected_result);
    }
}

static void test_defaults_make_one_node_on_loopback(void **state)
{
    struct fixture *fixture = *state;
    const struct settings *settings = &fixture->settings;
    char host[256] = "";
    assert_int_equal(gethostname(host, sizeof(host) - 1), 0);

    assert_int_equal(load(fixture, NO_FLAGS, NO_VARIABLES), 0);
    assert_int_equal(fixture->action, SETTINGS_RUN);
    assert_says(fixture, "\nbind=127.0.0.1 -::1\n");
    assert_says(fixture, "\nhttp-bind=127.0.0.1 -::1\n");
    assert_string_equal(settings->cluster_bind, "127.0.0.1");
    assert_int_equal(settings->port, 6379);
    assert_false(settings->clustered);
    assert_null(settings->config);
    assert_null(settings->cluster_secret);
    assert_string_equal(settings->cluster_advertise.host, "");
    assert_string_equal(settings->node_name, host);
    assert_int_equal(settings->publish_ack, PUBLISH_ACK_CLUSTER);
    assert_int_equal(settings->member_timeout_us, SECOND_US);
    assert_int_equal(settings->threads, 0);
    assert_int_equal(settings->max_message_size, 32 * MIB);
    assert_int_equal(settings->log_level, LOG_INFO);
}

static void test_defaults_shrink_to_fit_the_memory_and_given_sizes_do_not(void **state)
{
    struct fixture *fixture = *state;
    const struct settings *settings = &fixture->settings;
    fixture->memory_share = 128 * MIB;

    assert_int_equal(load(fixture, NO_FLAGS, NO_VARIABLES), 0);
    assert_int_equal(settings->max_client_memory, 128 * MIB);
    assert_int_equal(settings->replay_log_size, 32 * MIB);
    assert_int_equal(settings->max_outbox_size, 32 * MIB);
    assert_int_equal(settings->max_message_size, 16 * MIB);

    assert_int_equal(load_yaml(fixture, SLICE("max-message-size: 100MiB\nreplay-log-size: 1GiB")),
                     0);
    assert_int_equal(settings->max_client_memory, 200 * MIB);
    assert_int_equal(settings->replay_log_size, GIB);
    fixture->memory_share = 0;
}

static void test_flag_beats_variable_beats_file(void **state)
{
    struct fixture *fixture = *state;
    write_file("f.yaml", SLICE("port: 1\nthreads: 1\nmax-clients: 1\npeers: [a, b]\n"));

    assert_int_equal(load(fixture, FLAGS("--port", "3", "--port=3", "--peers", "d", "--peers=e"),
                          LIST("FANBUS_CONFIG=f.yaml", "FANBUS_PORT=2", "FANBUS_THREADS=2",
                               "FANBUS_MAX_CLIENTS=", "FANBUS_PEERS=c",
                               "FANBUS_SERVICE_HOST=10.0.0.1", "BIND=x")),
                     0);
    assert_int_equal(fixture->settings.port, 3);
    assert_int_equal(fixture->settings.threads, 2);
    assert_int_equal(fixture->settings.max_clients, 1);
    assert_says(fixture, "\npeers=d:7379,e:7379\n");
}

static void test_a_second_value_never_replaces_the_first(void **state)
{
    struct fixture *fixture = *state;
    assert_refused(fixture, FLAGS("--port=1", "--port=2"), "--port: already given");
    assert_refused(fixture, FLAGS("--config=a", "--config=b"), "--config: already given");
    assert_refused(fixture, FLAGS("--password=hunter2", "--password=hunter22"), "already given");
    assert_refused(fixture, FLAGS("--allow-anonymous=no", "--allow-anonymous"), "already given");
    assert_int_equal(load(fixture, NO_FLAGS, LIST("FANBUS_PORT=1", "FANBUS_port=2")), -EINVAL);
    assert_says(fixture, "FANBUS_port: already given");
}

static void test_help_and_version_need_no_valid_settings(void **state)
{
    struct fixture *fixture = *state;
    assert_int_equal(load(fixture, FLAGS("--help"), LIST("FANBUS_PORT=x")), 0);
    assert_int_equal(fixture->action, SETTINGS_HELP);
    assert_int_equal(load(fixture, FLAGS("--version"), LIST("FANBUS_PORT=x")), 0);
    assert_int_equal(fixture->action, SETTINGS_VERSION);
    assert_int_equal(load(fixture, FLAGS("--check-config", "--port=1"), NO_VARIABLES), 0);
    assert_int_equal(fixture->action, SETTINGS_CHECK);
    assert_refused(fixture, FLAGS("--check-config", "--port=x"), "--port: expected a port");
}

static void test_bad_flags_and_variables_are_named(void **state)
{
    struct fixture *fixture = *state;
    assert_refused(fixture, FLAGS("--prot=1"), "unknown flag \"prot\"; did you mean port?");
    assert_refused(fixture, FLAGS("--port"), "--port: needs a value");
    assert_refused(fixture, FLAGS("--port="), "--port: needs a value");
    assert_refused(fixture, FLAGS("--port", "--cluster-secret=hunter2"), "--port: needs a value");
    assert_refused(fixture, FLAGS("--cluster-secret hunter2"), "run together with its value");
    assert_refused(fixture, FLAGS("--cluster-secret", "a", "hunter2"), "argument 3 is not a flag");
    assert_refused(fixture, FLAGS("--config=none"), "--config: cannot read \"none\": No such file");
    assert_refused(fixture, FLAGS("--config=."), "Is a directory");

    assert_int_equal(load(fixture, NO_FLAGS, LIST("FANBUS_PORT=tcp://10.0.0.1:6379")), -EINVAL);
    assert_says(fixture, "FANBUS_PORT: expected a port");
    assert_says(fixture, "Kubernetes service links");
}

static void test_files_read_as_people_write_them(void **state)
{
    static const struct example examples[] = {
        {"", "\nport=6379\n"},
        {"# nothing\n---\n", "\nport=6379\n"},
        {"port:\nbind: ~\n", "\nbind=127.0.0.1 -::1\nport=6379\n"},
        {"\xef\xbb\xbfPort: '1' # one\r\nCLUSTER_BIND: \"[0::1]\"\r\n", "=1\ncluster-bind=::1\n"},
        {"---\nbind: &ip 127.0.0.2\ncluster-bind: *ip\n---\n", "\ncluster-bind=127.0.0.2\n"},
        {"bind: LocalHost", "\nbind=127.0.0.1 -::1\n"},
        {"bind: 127.0.0.1 -::1", "\nbind=127.0.0.1 -::1\n"},
        {"bind: 127.0.0.2, 0::1", "\nbind=127.0.0.2 ::1\n"},
        {"bind: [localhost, '[::1]', 127.0.0.1]", "\nbind=127.0.0.1 ::1\n"},
        {"bind: '* -::*'\nallow-anonymous: yes", "\nbind=0.0.0.0 -::\n"},
        {"bind:\n- ::1\n- 127.0.0.2", "\nhttp-bind=::1 127.0.0.2\n"},
        {"bind: localhost 192.0.2.1\nallow-anonymous: yes", "\ncluster-bind=192.0.2.1\n"},
        {"bind: 127.0.0.3", "\ncluster-bind=127.0.0.3\n"},
        {"cluster-advertise: a\ncluster-port: 9", "\ncluster-advertise=a:9\n"},
        {"cluster-advertise: a:1", "\ncluster-advertise=a:1\n"},
        {"peers: A, b:1,\ncluster-port: 9", "\npeers=a:7379,b:1\n"},
        {"peers:\n- a:1\n- '[::1]:2'\n- ::1", "\npeers=a:1,[::1]:2,[::1]:7379\n"},
        {"publish-ack: LOCAL", "\npublish-ack=local\n"},
        {"threads: Auto", "\nthreads=auto\n"},
        {"max-clients: 20_000", "\nmax-clients=20000\n"},
        {"max-message-size: 64mb", "\nmax-message-size=67108864\n"},
        {"max-message-size: 64 MiB", "\nmax-message-size=67108864\n"},
        {"max-message-size: 1.5Ki", "\nmax-message-size=1536\n"},
        {"max-message-size: 1024", "\nmax-message-size=1024\n"},
        {"replay-log-size: 8GB", "\nreplay-log-size=8589934592\n"},
        {"member-timeout: 1.5s", "\nmember-timeout=1500ms\n"},
        {"member-timeout: 500 ms", "\nmember-timeout=500ms\n"},
        {"drain-time: 0", "\ndrain-time=0\n"},
        {"drain-time: 5 Minutes", "\ndrain-time=5m\n"},
    };
    struct fixture *fixture = *state;
    assert_files(fixture, examples, COUNT_OF(examples), 0);

    assert_int_equal(load_yaml(fixture, SLICE("\xff\xfep\0o\0r\0t\0:\0 \0\x37\0")), 0);
    assert_int_equal(fixture->settings.port, 7);
}

static void test_mistakes_in_files_name_place_and_cause(void **state)
{
    static const struct example examples[] = {
        {"\nport: 0", "\"f.yaml\" line 2: port: expected a port from 1 to 65535, got \"0\"\n"},
        {"port: 65536", "expected a port"},
        {"port: 18446744073709551617", "expected a port"},
        {"port: 0700", "octal"},
        {"port: \"a\\nb\"", "got \"a\\x0ab\""},
        {"port: [1]", "line 1: port: expected a port from 1 to 65535, got a list"},
        {"port: 1\n\nPORT: 1", "line 3: PORT: already given on line 1"},
        {"\npers: a", "line 2: unknown setting \"pers\"; did you mean peers?"},
        {"config: f.yaml", "cannot name another"},
        {"bind: ::1 example.org", "IPv6 addresses, or localhost, got \"example.org\""},
        {"bind: ','", "expected 1 to 16"},
        {"cluster-bind: 127.0.0.1 ::1", "expected one IPv4 or IPv6 address"},
        {"bind: 127.0.0.1:1", "the port is a setting of its own"},
        {"peers: [a, 'b:x', c]", "got \"b:x\""},
        {"peers:\n- a: 1", "got a mapping"},
        {"cluster-advertise: 0.0.0.0", "wildcard"},
        {"node-name: a b", "without spaces"},
        {"log-level: loud", "expected info, warning or error"},
        {"threads: 0", "expected auto or a number from 1 to 64"},
        {"max-clients: 100.000", "whole"},
        {"max-message-size: 64m", "the unit must be"},
        {"max-message-size: 513mb", "a size from 1KiB to 512MiB"},
        {"max-message-size: 16777216.001tb", "a size from 1KiB to 512MiB"},
        {"member-timeout: 500", "needs one unit"},
        {"member-timeout: 1,5s", "comma"},
        {"member-timeout: 99ms", "a duration from 100ms to 20s"},
        {"cluster-secret:hunter2", "line 1: expected \"name: value\""},
        {"{cluster-secret=hunter2}", "run together"},
        {"cluster-secret: \"hunter2\n", "not valid YAML"},
        {"cluster-secret: \"hunter2\\0\"", "NUL"},
        {"cluster-secret: !hunter2", "YAML tag"},
        {"peers:\n\t- a", "line 2 is indented with a tab"},
        {"port:\xc2\xa0x", "line 1 has a no-break space"},
        {"```yaml\nport: 1\n```", "line 1 has a Markdown code fence"},
        {"peers:\n- [::1]:1\n", "needs quotes"},
        {"port: 1\n# caf\xe9 au lait\n", "line 2: invalid trailing UTF-8 octet; save the file as"},
        {"port: [[[[[[[[[[[[[[[[", "16 levels"},
        {"peers: a\nport: 7379", "line 2: port: port and cluster-port must differ"},
        {"http-port: 6379", "line 1: http-port: port and http-port must differ"},
        {"tls-port: 6379", "line 1: tls-port: port and tls-port must differ"},
        {"tls-port: 1\nhttp-port: 1", "tls-port and http-port must differ"},
        {"peers: a\nhttp-port: 7379", "http-port and cluster-port must differ"},
        {"max-client-memory: 63mb", "line 1: max-client-memory: expected at least twice"},
        {"max-client-memory: 64mb\nmax-resume-size: 33mb",
         "line 2: max-resume-size: expected at most half"},
    };
    assert_files(*state, examples, COUNT_OF(examples), -EINVAL);
}

static int load_repeated(struct fixture *fixture, const char *start, const char *item, size_t count)
{
    struct buffer contents = {0};
    buffer_append(&contents, slice_of(start));
    for (size_t i = 0; i < count; i++)
        buffer_append(&contents, slice_of(item));
    int result = load_yaml(fixture, buffer_slice(&contents));
    buffer_fini(&contents);
    return result;
}

static void test_limits_are_exact(void **state)
{
    static const struct {
        const char *start, *item;
        size_t most;
        const char *expected;
    } limits[] = {
        {"", "#", MIB, "the limit is 1024KiB"},         {"", "--- &a\n", 100, "100 anchors"},
        {"peers:\n", "- a\n", 64, "1 to 64 addresses"}, {"node-name: ", "n", 128, "1 to 128"},
        {"cluster-secret: ", "s", 1024, "1 to 1024"},
    };
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        const char *start = limits[i].start;
        assert_int_equal(load_repeated(*state, start, limits[i].item, limits[i].most), 0);
        assert_int_equal(load_repeated(*state, start, limits[i].item, limits[i].most + 1), -EINVAL);
        assert_says(*state, limits[i].expected);
    }
}

static void test_secret_comes_from_a_file_without_its_newline(void **state)
{
    struct fixture *fixture = *state;
    const char *const *flags = FLAGS("--cluster-secret-file", "key");

    write_file("key", SLICE(" " SECRET "\r\n"));
    assert_int_equal(load(fixture, flags, LIST("FANBUS_CLUSTER_SECRET=outranked")), 0);
    assert_string_equal(fixture->settings.cluster_secret, " " SECRET);

    write_file("key", SLICE("a\n\n"));
    assert_int_equal(load(fixture, flags, NO_VARIABLES), 0);
    assert_string_equal(fixture->settings.cluster_secret, "a\n");

    write_file("key", SLICE("\n"));
    assert_refused(fixture, flags, "it is empty");
    assert_refused(fixture, FLAGS("--cluster-secret=hunter2", "--cluster-secret-file=key"),
                   "not both");
}

static void test_secret_with_no_value_is_an_error(void **state)
{
    static const char *const names[] = {"password",
                                        "password-file",
                                        "cluster-secret",
                                        "cluster-secret-file",
                                        "cluster-spare-secret",
                                        "cluster-spare-secret-file"};
    static const char *const values[] = {"", "#hunter2", "&hunter2", "~", "null", "''", "|"};
    static const char *const user_keys[] = {"password", "password-file", "password-hash"};
    struct fixture *fixture = *state;
    char text[100];
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        for (size_t j = 0; j < COUNT_OF(names); j++) {
            snprintf(text, sizeof(text), "%s: %s\nport: 1\n", names[j], values[i]);
            assert_int_equal(load_yaml(fixture, slice_of(text)), -EINVAL);
            assert_says(fixture, names[j]);
            assert_says(fixture, "it has no value; put quotes around one that starts with # or &");
        }
        for (size_t j = 0; j < COUNT_OF(user_keys); j++) {
            snprintf(text, sizeof(text), "users:\n default:\n  %s: %s\n", user_keys[j], values[i]);
            assert_int_equal(load_yaml(fixture, slice_of(text)), -EINVAL);
            assert_says(fixture, "line 3: users: default: expected a password");
            assert_says(fixture, "it has no value; put quotes around");
        }
    }
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        snprintf(text, sizeof(text), "FANBUS_%s=", names[i]);
        assert_int_equal(load(fixture, NO_FLAGS, LIST(text)), -EINVAL);
        assert_says(fixture, "it is empty; give it a value, or unset it");
    }
    assert_int_equal(load_yaml(fixture, SLICE("users:\n# a: {password: x}\n")), -EINVAL);
    assert_says(fixture, "line 1: users: expected \"name:\"");

    assert_int_equal(load_yaml(fixture, SLICE("password: '#hunter2'")), 0);
    assert_string_equal(fixture->settings.password, "#hunter2");
}

static void test_byte_order_mark_is_no_part_of_a_secret(void **state)
{
    struct fixture *fixture = *state;
    struct slice yaml = SLICE("password-file: key\ncluster-secret-file: key\n"
                              "users: {a: {password-file: key}}");
    write_file("key", SLICE("\xef\xbb\xbf" SECRET "\r\n"));
    assert_int_equal(load_yaml(fixture, yaml), 0);
    assert_string_equal(fixture->settings.password, SECRET);
    assert_string_equal(fixture->settings.cluster_secret, SECRET);
    struct user *user = users_find(&fixture->settings.users, SLICE("a"));
    assert_true(password_check(&user->password, SLICE(SECRET)));

    write_file("key", SLICE("\xef\xbb\xbf"));
    assert_int_equal(load_yaml(fixture, yaml), -EINVAL);
    assert_says(fixture, "it is empty");

    write_file("key", SLICE("\xff\xfex\0"));
    assert_int_equal(load_yaml(fixture, yaml), -EINVAL);
    assert_says(fixture, "save it as UTF-8");
    assert_refused(fixture, FLAGS("--password-file=key"), "save it as UTF-8");
}

static void test_bus_beyond_loopback_needs_a_long_secret(void **state)
{
    struct fixture *fixture = *state;
    assert_refused(fixture, FLAGS("--bind=0.0.0.0", "--peers=a"), "--bind: a bus on 0.0.0.0 needs");
    assert_refused(fixture,
                   FLAGS("--cluster-bind=::", "--peers=a", "--cluster-secret=hunter2hunter2h"),
                   "--cluster-secret: a bus on :: needs a cluster-secret of at least 16");

    const char *const *open_bus = FLAGS("--bind=::", "--cluster-port=7379", "--allow-anonymous");
    assert_int_equal(load(fixture, open_bus, LIST("FANBUS_CLUSTER_SECRET=" SECRET)), 0);
    assert_true(fixture->settings.clustered);
    assert_int_equal(load(fixture, open_bus, LIST("FANBUS_CLUSTER_BIND=::1")), 0);
    assert_int_equal(
        load(fixture, FLAGS("--bind=::", "--port=7379", "--allow-anonymous"), NO_VARIABLES), 0);
}

static void test_bind_takes_a_list_from_flags(void **state)
{
    struct fixture *fixture = *state;
    const char *const *flags = FLAGS("--bind", "127.0.0.2", "-::1", "--bind=127.0.0.3,127.0.0.4");
    assert_int_equal(load(fixture, flags, LIST("FANBUS_BIND=127.0.0.9")), 0);
    assert_says(fixture, "\nbind=127.0.0.2 -::1 127.0.0.3 127.0.0.4\n");

    struct buffer many = {0};
    buffer_append(&many, SLICE("bind:"));
    for (int i = 1; i <= BIND_MAX_ADDRESSES + 1; i++) {
        buffer_printf(&many, " 127.0.0.%d", i);
        assert_int_equal(load_yaml(fixture, buffer_slice(&many)),
                         i <= BIND_MAX_ADDRESSES ? 0 : -EINVAL);
    }
    assert_says(fixture, "one too many");
    buffer_fini(&many);
}

static void test_every_address_of_a_list_meets_the_rules(void **state)
{
    static const struct example examples[] = {
        {"bind: localhost 192.0.2.1", "anyone who can reach 192.0.2.1"},
        {"bind: -2001:db8::1 localhost", "anyone who can reach 2001:db8::1"},
        {"http-port: 1\nhttp-bind: ::1 0.0.0.0", "http-bind: anyone who can reach 0.0.0.0"},
        {"bind: localhost 192.0.2.1\npeers: a", "a bus on 192.0.2.1 needs a cluster-secret"},
        {"bind: 192.0.2.1 192.0.2.2\npeers: a", "choose it with cluster-bind"},
    };
    assert_files(*state, examples, COUNT_OF(examples), -EINVAL);
    assert_int_equal(load_yaml(*state, SLICE("bind: 192.0.2.1 192.0.2.2\npeers: a\n"
                                             "cluster-bind: ::1\nallow-anonymous: yes")),
                     0);
}

static void test_bus_on_loopback_needs_a_secret_if_clients_need_credentials(void **state)
{
    static const char *const guarded[] = {
        "password: hunter2",
        "password: hunter2\nallow-anonymous: yes",
        "password: hunter2\ncluster-spare-secret: hunter2",
        "users: {a: {password: hunter2}}",
        "users: {default: {publish: '*', subscribe: '*', queues: '*'}}",
        "{port: off, tls-port: 1, tls-cert-file: a, tls-key-file: b, tls-ca-file: c}",
    };
    struct fixture *fixture = *state;
    const char *const *with_bus = FLAGS("--config=f.yaml", "--cluster-port=7379");
    for (size_t i = 0; i < COUNT_OF(guarded); i++) {
        assert_int_equal(load_yaml(fixture, slice_of(guarded[i])), 0);
        assert_refused(fixture, with_bus, "set a cluster-secret");
        assert_int_equal(load(fixture, with_bus, LIST("FANBUS_CLUSTER_SECRET=hunter2")), 0);
    }
    write_file("f.yaml",
               SLICE("users:\n a: {password: hunter2}\n"
                     " default: {publish: '*', subscribe: '*', queues: '*', admin: yes}"));
    assert_int_equal(load(fixture, with_bus, NO_VARIABLES), 0);
}

static void test_users_are_read_with_their_passwords_and_rights(void **state)
{
    struct fixture *fixture = *state;
    write_file("key", SLICE(SECRET "\n"));
    assert_int_equal(load_yaml(fixture, SLICE("users:\n"
                                              "  worker:\n"
                                              "    Password_File: key\n"
                                              "    queues: ['a,b', 'jobs.*']\n"
                                              "    admin: no\n")),
                     0);

    struct user *user = users_find(&fixture->settings.users, SLICE("worker"));
    assert_true(password_check(&user->password, SLICE(SECRET)));
    assert_true(user_may(user, RIGHT_QUEUE, SLICE("a,b")));
    assert_true(user_may(user, RIGHT_QUEUE, SLICE("jobs.1")));
    assert_false(user_may(user, RIGHT_QUEUE, SLICE("a")));
    assert_false(user->has_whole[RIGHT_ADMIN]);
    assert_int_equal(fixture->settings.users.count, 1);
}

static void test_a_mistake_in_the_users_is_named_without_its_value(void **state)
{
    static const struct example examples[] = {
        {"users: [hunter2]", "line 1: users: expected \"name:\""},
        {"users: {a: hunter2}", "users: a: expected its password and rights"},
        {"users: {a: {admin: yes}}", "users: a: needs password"},
        {"users: {default: {password: ''}}", "expected a password"},
        {"users: {default: {password: }}", "expected a password"},
        {"users: {a: {password: !env hunter2}}", "expected a password"},
        {"users: {a: {password-file: none}}", "cannot read \"none\""},
        {"users: {a: {password-hash: hunter2}}", "fanbus --hash-password"},
        {"users: {a: {password-hash: $6$hunter2$cut}}", "expected a whole"},
        {"users: {a: {password: x, password-hash: y}}", "password is already given"},
        {"users: {a: {password: x, publish: [[b]]}}", "publish: expected a glob"},
        {"users: {a: {password: x, admin: hunter2}}", "admin: expected yes or no"},
        {"users:\n a: {password: x}\n a: {password: y}", "line 3: users: a: already given"},
        {"users: {a b: {password: x}}", "expected a name"},
        {"password: hunter2\nusers: {default: {password: x}}", "which users has too"},
        {"bind: 0.0.0.0\nusers: {default: {subscribe: a}}", "allow-anonymous"},
    };
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        assert_int_equal(load_yaml(*state, slice_of(examples[i].input)), -EINVAL);
        assert_says(*state, examples[i].expected);
    }
    assert_refused(*state, FLAGS("--users=hunter2"), "expected a mapping in the YAML file");
    assert_refused(*state,
                   FLAGS("--cluster-bind=::", "--peers=a", ("--cluster-secret=" SECRET),
                         "--cluster-spare-secret=hunter2"),
                   "needs a cluster-spare-secret of at least 16");
}

static void test_queue_nodes_are_a_set_of_one_three_or_five(void **state)
{
    assert_int_equal(load_yaml(*state, SLICE("cluster-port: 7379\nqueue-node: [c, a, b]\n")), 0);
    assert_says(*state, "\nqueue-node=a,b,c\n");
    assert_int_equal(load(*state, FLAGS("--peers=x", "--queue-node=e, d,c b,a"), NO_VARIABLES), 0);
    assert_says(*state, "\nqueue-node=a,b,c,d,e\n");
    assert_refused(*state, FLAGS("--peers=x", "--queue-node=a,b"), "one, three or five names");
    assert_refused(*state, FLAGS("--peers=x", "--queue-node=a,b,c,d,e,f,g"), "one, three or five");
    assert_refused(*state, FLAGS("--peers=x", "--queue-node=a,b,a"), "a name is there twice");
}

static void test_trusted_proxies_are_addresses_and_networks(void **state)
{
    static const struct example good[] = {
        {"trusted-proxies: [10.0.0.1, 10.1.0.0/16, 'FD00::/8', '::1/128']",
         "trusted-proxies=10.0.0.1,10.1.0.0/16,fd00::/8,::1\n"},
    };
    static const struct example bad[] = {
        {"trusted-proxies: 10.0.0.1/24", "a network with its first address"},
        {"trusted-proxies: 10.0.0.0/33", "got \"10.0.0.0/33\""},
        {"trusted-proxies: 10.0.0.0/", "got \"10.0.0.0/\""},
        {"trusted-proxies: 10.0.0.1:6379", "got \"10.0.0.1:6379\""},
        {"trusted-proxies: balancer", "networks such as 10.0.0.0/24, got \"balancer\""},
    };
    assert_files(*state, good, COUNT_OF(good), 0);
    assert_files(*state, bad, COUNT_OF(bad), -EINVAL);
}

static void test_name_from_redis_or_near_miss_is_answered_with_ours(void **state)
{
    static const struct example examples[] = {
        {"requirepass: " SECRET, "\"requirepass\"; for Redis's requirepass, use password\n"},
        {"require_pass: " SECRET, "for Redis's requirepass, use password\n"},
        {"dir: /data", "use data-dir\n"},
        {"MaxClients: 5", "use max-clients\n"},
        {"appendonly: yes", "use data-dir (every write is on disk before its reply)"},
        {"daemonize: yes", "Redis's daemonize has no equivalent (a node runs in the foreground"},
        {"max-client: 5", "did you mean max-clients?"},
        {"secret: " SECRET, "did you mean cluster-secret or cluster-spare-secret?"},
        {"queue_size: 1gb", "did you mean max-queue-size?"},
        {"foo: 1", "--help lists them all"},
        {"# Redis\nport 6379\nrequirepass " SECRET "\n",
         "line 3 is from a redis.conf: \"requirepass\"; for Redis's requirepass, use password"},
        {"port 6379\n# Where\ndir /data\n", "line 3 is from a redis.conf: \"dir\""},
    };
    assert_files(*state, examples, COUNT_OF(examples), -EINVAL);
    assert_refused(*state, FLAGS("--requirepass", SECRET), "use password");
    assert_refused(*state, FLAGS("--maxmemory=1gb"), "use max-queue-size");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_defaults_make_one_node_on_loopback),
        cmocka_unit_test(test_defaults_shrink_to_fit_the_memory_and_given_sizes_do_not),
        cmocka_unit_test(test_flag_beats_variable_beats_file),
        cmocka_unit_test(test_a_second_value_never_replaces_the_first),
        cmocka_unit_test(test_help_and_version_need_no_valid_settings),
        cmocka_unit_test(test_bad_flags_and_variables_are_named),
        cmocka_unit_test(test_files_read_as_people_write_them),
        cmocka_unit_test(test_mistakes_in_files_name_place_and_cause),
        cmocka_unit_test(test_limits_are_exact),
        cmocka_unit_test(test_secret_comes_from_a_file_without_its_newline),
        cmocka_unit_test(test_secret_with_no_value_is_an_error),
        cmocka_unit_test(test_byte_order_mark_is_no_part_of_a_secret),
        cmocka_unit_test(test_bus_beyond_loopback_needs_a_long_secret),
        cmocka_unit_test(test_bind_takes_a_list_from_flags),
        cmocka_unit_test(test_every_address_of_a_list_meets_the_rules),
        cmocka_unit_test(test_bus_on_loopback_needs_a_secret_if_clients_need_credentials),
        cmocka_unit_test(test_users_are_read_with_their_passwords_and_rights),
        cmocka_unit_test(test_a_mistake_in_the_users_is_named_without_its_value),
        cmocka_unit_test(test_queue_nodes_are_a_set_of_one_three_or_five),
        cmocka_unit_test(test_trusted_proxies_are_addresses_and_networks),
        cmocka_unit_test(test_name_from_redis_or_near_miss_is_answered_with_ours),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
