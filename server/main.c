#include <stdlib.h>
#include <unistd.h>

#include "server/node.h"

/* For jemalloc: a thread of its own gives freed memory back within seconds, even when we are idle.
 */
extern const char *const malloc_conf;
const char *const malloc_conf =
    "background_thread:true,max_background_threads:1,dirty_decay_ms:2000";

static int serve(const struct settings *settings)
{
    struct log *log = log_new(stderr, settings->log_level, settings->log_format);
    int result = node_run(settings, log);
    log_free(log);
    return result;
}

int main(int argc UNUSED, char **argv)
{
    struct settings settings;
    enum settings_action action;
    struct buffer text = {0};

    int result = settings_load(&settings, &action, argv, environ, &text);
    if (result < 0) {
        fprintf(stderr, "fanbus: %.*s\n", (int)text.size, text.data);
    } else if (action == SETTINGS_HELP) {
        settings_write_help(&text);
        fwrite(text.data, 1, text.size, stdout);
    } else if (action == SETTINGS_VERSION) {
        puts("fanbus " FANBUS_VERSION);
    } else if (action == SETTINGS_CHECK) {
        puts("The settings are valid.");
    } else {
        result = serve(&settings);
    }
    settings_fini(&settings);
    buffer_fini(&text);
    return result < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
