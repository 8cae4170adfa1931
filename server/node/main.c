#include <fcntl.h>
#include <openssl/crypto.h>
#include <stdlib.h>
#include <unistd.h>

#include "server/node/node.h"
#include "server/settings/value.h"
#include "server/stats/resources.h"
#include "server/store/folder.h"

static int run(enum settings_action action, struct settings *settings, const struct launch *launch)
{
    struct log *log = log_new(stderr, settings->log_level, settings->log_format);
    int result = action == SETTINGS_RECOVER_STORE ? folder_recover(settings, log)
                                                  : node_run(settings, launch, log);
    log_free(log);
    return result;
}

static int hash_password(struct buffer *hash)
{
    char line[PASSWORD_MAX_SIZE + sizeof(VALUE_UTF8_BOM "\r\n")] = "";
    const char *text =
        isatty(STDIN_FILENO) ? getpass("Password: ") : fgets(line, sizeof(line), stdin);
    int result = password_make_hash(value_trim_secret(slice_of(text ? text : "")), hash);
    if (result < 0)
        fprintf(stderr, "fanbus: expected a password of 1 to %d bytes on standard input\n",
                PASSWORD_MAX_SIZE);
    else
        printf("%.*s\n", (int)hash->size, hash->data);
    return result;
}

static int check_files(const struct settings *settings, struct buffer *error)
{
    struct certificates certificates;
    int result = certificates_load(&certificates, settings, error);
    certificates_fini(&certificates);
    return result;
}

/* A socket or a file would otherwise get a closed stream's number, and with it the log's lines. */
static void open_closed_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            CHECK(open("/dev/null", O_RDWR) == fd);
}

int main(int argc UNUSED, char **argv)
{
    struct launch launch;
    struct settings settings;
    enum settings_action action;
    struct buffer text = {0};

    open_closed_streams();
    /* NNG's threads may still be freeing TLS sessions while the process exits. */
    CHECK(OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, NULL) == 1);
    launch_init(&launch, argv, environ, resources_memory_share());
    int result = launch_load(&launch, &settings, &action, &text);
    if (result == 0 && action == SETTINGS_CHECK)
        result = check_files(&settings, &text);
    if (result < 0) {
        fprintf(stderr, "fanbus: %.*s\n", (int)text.size, text.data);
    } else if (action == SETTINGS_HELP) {
        settings_write_help(&text);
        fwrite(text.data, 1, text.size, stdout);
    } else if (action == SETTINGS_VERSION) {
        puts("fanbus " FANBUS_VERSION);
    } else if (action == SETTINGS_CHECK) {
        puts("The settings are valid.");
    } else if (action == SETTINGS_HASH_PASSWORD) {
        result = hash_password(&text);
    } else {
        result = run(action, &settings, &launch);
    }
    settings_fini(&settings);
    launch_fini(&launch);
    buffer_fini(&text);
    return result < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
