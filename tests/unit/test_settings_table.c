#include <errno.h>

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
    buffer_printf(out, " | %s |\n", setting->help);
}

static void test_docs_list_exactly_the_table(void **state UNUSED)
{
    struct buffer table = {0};
    buffer_append(&table, SLICE("| Setting | Default | Takes | Meaning |\n|---|---|---|---|\n"));
    for (size_t i = 0; i < settings_table.count; i++)
        write_documented_row(&settings_table.rows[i], &table);
    buffer_append(&table, SLICE("\n"));

    static char page[64 * KIB];
    FILE *file = fopen(FANBUS_SOURCE_DIR "/docs/settings.md", "r");
    assert_non_null(file);
    size_t size = fread(page, 1, sizeof(page), file);
    fclose(file);

    if (!memmem(page, size, table.data, table.size)) {
        fwrite(table.data, 1, table.size, stderr);
        fail_msg("docs/settings.md should have the table above");
    }
    buffer_fini(&table);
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
        cmocka_unit_test(test_help_has_every_flag),
        cmocka_unit_test(test_boolean_is_a_bare_flag_or_a_word),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
