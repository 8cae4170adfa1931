#include <errno.h>

#include "common/glob.h"
#include "server/auth/access.h"
#include "tests/testing.h"

#define NOW_US (1000 * SECOND_US)

static struct user *user_with(enum right right, struct slice glob)
{
    struct user *user = user_new(SLICE("someone"));
    user_grant(user, right, glob);
    return user;
}

static void test_each_right_has_its_own_globs(void **state UNUSED)
{
    struct user *user = user_with(RIGHT_QUEUE, SLICE("jobs.*"));
    user_grant(user, RIGHT_QUEUE, SLICE("mail"));

    assert_true(user_may(user, RIGHT_QUEUE, SLICE("jobs.1")));
    assert_true(user_may(user, RIGHT_QUEUE, SLICE("mail")));
    assert_false(user_may(user, RIGHT_QUEUE, SLICE("mail\0")));
    assert_false(user_may(user, RIGHT_QUEUE, SLICE("")));
    assert_false(user_may(user, RIGHT_PUBLISH, SLICE("jobs.1")));
    assert_false(user_may(user, RIGHT_SUBSCRIBE, SLICE("jobs.1")));
    user_unref(user);
}

static void test_a_star_includes_the_empty_name(void **state UNUSED)
{
    struct user *user = user_with(RIGHT_QUEUE, SLICE("*"));
    assert_true(user_may(user, RIGHT_QUEUE, SLICE("")));
    assert_true(user_may_match(user, RIGHT_QUEUE, SLICE("")));
    user_unref(user);
}

/* Up to five bytes, of which most mean something in a glob. */
static struct slice random_text(unsigned *seed, char text[5], const char *alphabet)
{
    size_t size = test_random(seed, 6);
    for (size_t i = 0; i < size; i++)
        text[i] = alphabet[test_random(seed, strlen(alphabet))];
    return (struct slice){text, size};
}

static void test_an_allowed_pattern_matches_no_forbidden_name(void **state UNUSED)
{
    static const char *const globs = "aaa***?[]\\";
    unsigned seed = test_seed();
    size_t matches = 0;
    for (int round = 0; round < 200000; round++) {
        char space[3][5];
        struct user *user = user_with(RIGHT_SUBSCRIBE, random_text(&seed, space[0], globs));
        struct slice pattern = random_text(&seed, space[1], globs);
        for (int i = 0; i < 20 && user_may_match(user, RIGHT_SUBSCRIBE, pattern); i++) {
            struct slice name = random_text(&seed, space[2], "aab*?[]\\");
            if (!glob_match(pattern, name))
                continue;
            assert_true(user_may(user, RIGHT_SUBSCRIBE, name));
            matches += !user->has_whole[RIGHT_SUBSCRIBE];
        }
        user_unref(user);
    }
    assert_true(matches > 1000);
}

static void test_a_wider_glob_covers_a_narrower_one(void **state UNUSED)
{
    struct user *wide = user_with(RIGHT_QUEUE, SLICE("jobs.*"));
    struct user *narrow = user_with(RIGHT_QUEUE, SLICE("jobs.eu.?"));
    struct user *whole = user_with(RIGHT_QUEUE, SLICE("*"));

    assert_true(user_covers(wide, narrow, RIGHT_QUEUE));
    assert_true(user_covers(whole, wide, RIGHT_QUEUE));
    assert_false(user_covers(narrow, wide, RIGHT_QUEUE));
    assert_false(user_covers(wide, whole, RIGHT_QUEUE));
    user_unref(wide);
    user_unref(narrow);
    user_unref(whole);
}

static void test_a_hash_is_salted_and_slow_only_until_it_is_matched(void **state UNUSED)
{
    struct buffer hashes[2] = {{0}};
    struct password password;
    assert_int_equal(password_make_hash(SLICE("sesame"), &hashes[0]), 0);
    assert_int_equal(password_make_hash(SLICE("sesame"), &hashes[1]), 0);
    assert_false(slice_equal(buffer_slice(&hashes[0]), buffer_slice(&hashes[1])));
    assert_int_equal(password_init_hash(&password, buffer_slice(&hashes[0])), 0);

    assert_false(password_check(&password, SLICE("sesame\0more")));
    assert_false(password_check(&password, SLICE("sesam")));
    assert_true(password_is_slow(&password));
    assert_true(password_check(&password, SLICE("sesame")));
    assert_false(password_is_slow(&password));
    assert_false(password_check(&password, SLICE("sesam")));
    assert_true(password_check(&password, SLICE("sesame")));

    password_fini(&password);
    buffer_fini(&hashes[0]);
    buffer_fini(&hashes[1]);
}

static int set_up(void **state)
{
    struct users users = {0};
    for (const char *const *name = (const char *const[]){"root", "app", "zed", NULL}; *name;
         name++) {
        struct user *user = user_new(slice_of(*name));
        password_init_plain(&user->password, SLICE("sesame"));
        user->has_whole[RIGHT_ADMIN] = strcmp(*name, "app") != 0;
        users_add(&users, user);
    }
    *state = access_new(&users);
    users_fini(&users);
    return 0;
}

static int tear_down(void **state)
{
    access_free(*state);
    return 0;
}

static int check(void **state, const char *host, const char *name, const char *password,
                 uint64_t now_us)
{
    struct address from = address_of(host, 1);
    return access_check_admin(*state, &from, slice_of(name), slice_of(password), now_us);
}

static void test_only_an_admin_with_its_password_passes(void **state)
{
    assert_true(access_needs_credentials(*state));
    assert_int_equal(check(state, "::1", "root", "sesame", NOW_US), 0);
    assert_int_equal(check(state, "::1", "root", "", NOW_US), -EACCES);
    assert_int_equal(check(state, "::1", "app", "sesame", NOW_US), -EACCES);
    assert_int_equal(check(state, "::1", "default", "sesame", NOW_US), -EACCES);
}

static void test_guessing_slows_only_its_network_and_user_and_is_forgiven(void **state)
{
    size_t free_guesses = 0;
    while (free_guesses < 1000 && check(state, "fd00::1", "root", "guess", NOW_US) == -EACCES)
        free_guesses++;
    assert_in_range(free_guesses, 250, 251);
    assert_int_equal(check(state, "fd00::2", "root", "sesame", NOW_US), -EAGAIN);

    /* Any one of these may share the guesser's account by chance. */
    assert_true(check(state, "fd01::1", "root", "sesame", NOW_US) == 0 ||
                check(state, "10.0.0.1", "root", "sesame", NOW_US) == 0);
    assert_true(check(state, "fd00::1", "zed", "sesame", NOW_US) == 0 ||
                check(state, "fd00::1", "app", "sesame", NOW_US) == -EACCES);
    assert_int_equal(check(state, "fd00::1", "root", "sesame", NOW_US + SECOND_US), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_each_right_has_its_own_globs),
        cmocka_unit_test(test_a_star_includes_the_empty_name),
        cmocka_unit_test(test_an_allowed_pattern_matches_no_forbidden_name),
        cmocka_unit_test(test_a_wider_glob_covers_a_narrower_one),
        cmocka_unit_test(test_a_hash_is_salted_and_slow_only_until_it_is_matched),
        cmocka_unit_test_setup_teardown(test_only_an_admin_with_its_password_passes, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(
            test_guessing_slows_only_its_network_and_user_and_is_forgiven, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
