#include <errno.h>

#include "server/settings/redis_names.h"
#include "server/settings/sources.h"
#include "server/settings/value.h"
#include "tests/testing.h"

static void write_documented_row(const struct setting *setting, struct buffer *out)
{
    buffer_printf(out, "| `%s`", setting->name);
    if (setting->secret)
        buffer_printf(out, ", `%s" SECRET_FILE_SUFFIX "`", setting->name);
    buffer_printf(out, " | %s | ", setting->preset ? setting->preset : "");
    setting->type->describe(setting, out);
    buffer_printf(out, " | %s | %s |\n", setting->reloads ? "yes" : "", setting->help);
}

/* Frees `table`. */
static void assert_documented(struct buffer *table)
{
    static char page[64 * KIB];
    FILE *file = fopen(FANBUS_SOURCE_DIR "/docs/settings.md", "r");
    assert_non_null(file);
    size_t size = fread(page, 1, sizeof(page), file);
    fclose(file);

    buffer_append(table, SLICE("\n"));
    if (!memmem(page, size, table->data, table->size)) {
        fwrite(table->data, 1, table->size, stderr);
        fail_msg("docs/settings.md should have the table above");
    }
    buffer_fini(table);
}

static void test_docs_list_exactly_the_table(void **state UNUSED)
{
    struct buffer table = {0};
    buffer_append(
        &table, SLICE("| Setting | Default | Takes | SIGHUP | Meaning |\n|---|---|---|---|---|\n"));
    for (size_t i = 0; i < settings_table.count; i++)
        write_documented_row(&settings_table.rows[i], &table);
    assert_documented(&table);
}

static const char *or_empty(const char *text)
{
    return text ? text : "";
}

static bool say_the_same(const struct redis_name *a, const struct redis_name *b)
{
    return strcmp(or_empty(a->ours), or_empty(b->ours)) == 0 &&
           strcmp(or_empty(a->note), or_empty(b->note)) == 0;
}

static void test_docs_list_exactly_the_names_from_redis(void **state UNUSED)
{
    struct buffer table = {0};
    buffer_append(&table, SLICE("| redis.conf | fanbus | Note |\n|---|---|---|\n"));
    for (size_t i = 0; i < redis_name_count; i++) {
        const struct redis_name *row = &redis_names[i];
        assert_null(key_find(&settings_table, slice_of(row->name)).setting);
        assert_non_null(row->ours
                            ? (const void *)key_find(&settings_table, slice_of(row->ours)).setting
                            : row->note);
        buffer_printf(&table, "%s`%s`", i > 0 && say_the_same(row - 1, row) ? ", " : "| ",
                      row->name);
        const char *mark = row->ours ? "`" : "";
        if (i + 1 == redis_name_count || !say_the_same(row, row + 1))
            buffer_printf(&table, " | %s%s%s | %s |\n", mark, or_empty(row->ours), mark,
                          or_empty(row->note));
    }
    assert_documented(&table);
}

static void test_help_has_every_flag(void **state UNUSED)
{
    struct buffer help = {0};
    settings_write_help(&help);
    buffer_append(&help, SLICE("\0"));
    for (size_t i = 0; i < settings_table.count; i++) {
        char flag[80];
        snprintf(flag, sizeof(flag), "\n  --%s", settings_table.rows[i].name);
        assert_non_null(strstr(help.data, flag));
    }
    assert_non_null(strstr(help.data, "--cluster-secret-file FILE"));
    buffer_fini(&help);
}

/* What a table with one boolean makes of `flag`: 0, 1 or -EINVAL. */
static int read_boolean(const char *flag)
{
    static const struct setting row = {"loud", &value_boolean, .width = sizeof(bool)};
    static const struct setting_table table = {&row, 1};
    const char *argv[] = {"fanbus", flag, NULL};
    struct buffer error = {0};
    struct choices choices;
    enum settings_action action;
    bool loud = false;

    choices_init(&choices, &table, &error);
    assert_int_equal(source_read_flags(&choices, (char *const *)argv, &action), 0);
    int result = choices_apply(&choices, &loud);
    choices_fini(&choices);
    buffer_fini(&error);
    return result < 0 ? result : loud;
}

static void test_boolean_is_a_bare_flag_or_a_word(void **state UNUSED)
{
    assert_int_equal(read_boolean("--loud"), 1);
    assert_int_equal(read_boolean("--loud=Yes"), 1);
    assert_int_equal(read_boolean("--loud=on"), 1);
    assert_int_equal(read_boolean("--loud=true"), 1);
    assert_int_equal(read_boolean("--loud=no"), 0);
    assert_int_equal(read_boolean("--loud=OFF"), 0);
    assert_int_equal(read_boolean("--loud=maybe"), -EINVAL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_docs_list_exactly_the_table),
        cmocka_unit_test(test_docs_list_exactly_the_names_from_redis),
        cmocka_unit_test(test_help_has_every_flag),
        cmocka_unit_test(test_boolean_is_a_bare_flag_or_a_word),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
