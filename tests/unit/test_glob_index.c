#include "common/glob.h"
#include "common/glob_index.h"
#include "common/glob_tree.h"
#include "common/quote.h"
#include "tests/unit/random_glob.h"

#define PATTERNS 200
#define MAX_SIZE 120

struct pattern {
    char room[MAX_SIZE];
    struct slice bytes;
    bool is_added;
    int times_found;
};

struct trial {
    struct slice glob_alphabet;
    struct slice text_alphabet;
    size_t max_size;
    unsigned seed;
    struct glob_index *index;
    struct pattern patterns[PATTERNS];
};

static bool is_added(const struct trial *trial, struct slice bytes)
{
    for (size_t i = 0; i < PATTERNS; i++)
        if (trial->patterns[i].is_added && slice_equal(trial->patterns[i].bytes, bytes))
            return true;
    return false;
}

static void add_or_remove_one(struct trial *trial)
{
    struct pattern *pattern = &trial->patterns[test_random(&trial->seed, PATTERNS)];
    if (pattern->is_added) {
        glob_index_remove(trial->index, pattern->bytes, pattern);
        *pattern = (struct pattern){0};
        return;
    }
    pattern->bytes =
        random_bytes(&trial->seed, trial->glob_alphabet, pattern->room, trial->max_size);
    pattern->is_added = !is_added(trial, pattern->bytes);
    if (pattern->is_added)
        glob_index_add(trial->index, pattern->bytes, pattern);
}

static size_t check_one_text(struct trial *trial)
{
    char room[MAX_SIZE];
    struct slice text = random_bytes(&trial->seed, trial->text_alphabet, room, trial->max_size);
    void *const *values;
    size_t count = glob_index_match(trial->index, text, &values, &(size_t){0}, SIZE_MAX);
    for (size_t i = 0; i < count; i++)
        ((struct pattern *)values[i])->times_found++;

    for (struct pattern *pattern = trial->patterns; pattern < trial->patterns + PATTERNS;
         pattern++) {
        if (pattern->times_found != (pattern->is_added && glob_match(pattern->bytes, text)))
            fail_msg("%s was found %d times for %s", quote(pattern->bytes).text,
                     pattern->times_found, quote(text).text);
        pattern->times_found = 0;
    }
    return count;
}

static void compare_with_brute_force(struct slice globs, struct slice texts, size_t max_size)
{
    struct hash_key key;
    hash_key_init(&key);
    struct trial trial = {globs, texts, max_size, test_seed(), .index = glob_index_new(&key)};
    size_t matches = check_one_text(&trial);
    for (int step = 0; step < 4000; step++) {
        add_or_remove_one(&trial);
        matches += check_one_text(&trial);
    }
    assert_true(matches > 1000);
    glob_index_free(trial.index);
}

static void test_index_finds_patterns_that_begin_alike(void **state UNUSED)
{
    compare_with_brute_force(PLAIN_GLOB_BYTES, PLAIN_TEXT_BYTES, 8);
}

static void test_index_finds_patterns_with_classes_and_escapes(void **state UNUSED)
{
    compare_with_brute_force(ODD_GLOB_BYTES, ODD_TEXT_BYTES, 6);
}

static void test_index_finds_patterns_with_many_stars(void **state UNUSED)
{
    compare_with_brute_force(PLAIN_GLOB_BYTES, PLAIN_TEXT_BYTES, MAX_SIZE);
}

static void test_index_finds_patterns_with_long_literals(void **state UNUSED)
{
    compare_with_brute_force(SLICE("aaaaaaaaaaaaaaaaaaaab?*"), SLICE("aaaaaaaaaaaaaaaaaaaab"), 40);
}

static void test_tree_gives_back_the_nodes_of_outlines_that_left(void **state UNUSED)
{
    struct glob_node root;
    struct list entry;
    glob_tree_init(&root);
    struct glob_node *kept = glob_tree_reach(&root, SLICE("app.one.*"));
    list_append(&kept->entries, &entry);

    struct glob_node *passing = glob_tree_reach(&root, SLICE("app.*.two.*"));
    assert_slice_equal(kept->label, "one.*");
    glob_tree_prune(passing);
    assert_slice_equal(kept->label, "app.one.*");
    assert_ptr_equal(kept->parent, &root);

    list_remove(&entry);
    glob_tree_prune(kept);
    assert_null(root.children.slots);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_index_finds_patterns_that_begin_alike),
        cmocka_unit_test(test_index_finds_patterns_with_classes_and_escapes),
        cmocka_unit_test(test_index_finds_patterns_with_many_stars),
        cmocka_unit_test(test_index_finds_patterns_with_long_literals),
        cmocka_unit_test(test_tree_gives_back_the_nodes_of_outlines_that_left),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
