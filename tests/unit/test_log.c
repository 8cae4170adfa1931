#include <unistd.h>

#include "common/clock.h"
#include "common/log.h"
#include "common/memory.h"
#include "tests/testing.h"

#define FLOOD_LINES 1000

struct capture {
    struct log *log;
    FILE *stream;
    char *text;
    size_t size;
};

static int capture_start(void **state)
{
    struct capture *capture = NEW(struct capture);
    capture->stream = open_memstream(&capture->text, &capture->size);
    capture->log = log_new(capture->stream, LOG_INFO, LOG_TEXT);
    *state = capture;
    return fflush(capture->stream);
}

static int capture_stop(void **state)
{
    struct capture *capture = *state;
    log_free(capture->log);
    fclose(capture->stream);
    free(capture->text);
    free(capture);
    return 0;
}

static size_t occurrences(const struct capture *capture, const char *part)
{
    size_t count = 0;
    for (const char *at = strstr(capture->text, part); at; at = strstr(at + 1, part))
        count++;
    return count;
}

static void flood(struct capture *capture, int lines)
{
    for (int i = 0; i < lines; i++)
        log_warning(capture->log, "flood");
}

static void test_lines_below_the_level_are_dropped(void **state)
{
    struct capture *capture = *state;
    log_free(capture->log);
    capture->log = log_new(capture->stream, LOG_WARNING, LOG_TEXT);
    log_info(capture->log, "hidden");
    log_error(NULL, "discarded");
    log_warning(capture->log, "port %d", 7);
    assert_string_equal(capture->text + strlen("2000-01-01T00:00:00.000"), "Z warning port 7\n");
}

static void test_flood_is_cut_short_and_hides_no_other_line(void **state)
{
    struct capture *capture = *state;
    flood(capture, FLOOD_LINES);
    log_error(capture->log, "something else");
    assert_in_range(occurrences(capture, "flood"), 10, FLOOD_LINES / 10);
    assert_int_equal(occurrences(capture, "error something else\n"), 1);
}

static void test_next_line_tells_how_many_were_left_out(void **state)
{
    struct capture *capture = *state;
    uint64_t deadline_us = clock_now_us() + 10 * SECOND_US;
    size_t attempts = 0;
    for (; !strchr(capture->text, '('); attempts++) {
        assert_true(clock_now_us() < deadline_us);
        usleep(5 * MILLISECOND_US);
        flood(capture, 1);
    }
    char remark[64];
    snprintf(remark, sizeof(remark), "(%zu similar lines left out)\n",
             attempts - occurrences(capture, "flood"));
    assert_string_equal(strchr(capture->text, '('), remark);
}

static void test_json_line_holds_any_bytes(void **state)
{
    struct capture *capture = *state;
    log_free(capture->log);
    capture->log = log_new(capture->stream, LOG_INFO, LOG_JSON);
    log_info(capture->log, "%s", "a\"\n");
    log_error(capture->log, "%s", "\xff");
    assert_int_equal(occurrences(capture, "\"level\":\"info\",\"message\":\"a\\\"\\n\"}\n"), 1);
    assert_int_equal(occurrences(capture, "\"message\":\"\\\"\\\\xff\\\"\"}\n"), 1);
}

#define LOG_TEST(test) cmocka_unit_test_setup_teardown(test, capture_start, capture_stop)

int main(void)
{
    const struct CMUnitTest tests[] = {
        LOG_TEST(test_lines_below_the_level_are_dropped),
        LOG_TEST(test_flood_is_cut_short_and_hides_no_other_line),
        LOG_TEST(test_next_line_tells_how_many_were_left_out),
        LOG_TEST(test_json_line_holds_any_bytes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
