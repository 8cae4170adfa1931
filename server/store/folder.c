#include "server/store/folder.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/crypto.h"
#include "common/quote.h"
#include "server/store/disk/store_directory.h"
#include "server/store/kept_responses.h"

static struct quoted absolute_path(const struct settings *settings)
{
    struct buffer path = {0};
    char *start = settings->data_dir[0] == '/' ? NULL : getcwd(NULL, 0);
    buffer_printf(&path, "%s%s%s", start ? start : "", start && start[1] ? "/" : "",
                  settings->data_dir);
    struct quoted quoted = quote(buffer_slice(&path));
    buffer_fini(&path);
    free(start);
    return quoted;
}

bool folder_can_wait(const struct settings *settings, struct log *log)
{
    if (settings->is_store_wanted || store_exists(settings->data_dir))
        return false;
    if (access(settings->data_dir, W_OK | X_OK) == 0 || (errno == ENOENT && access(".", W_OK) == 0))
        log_info(log, "the queue store will be made in %s, at its first command",
                 absolute_path(settings).text);
    else
        log_warning(log, "queues will not work: %s cannot be written (%s); set data-dir",
                    absolute_path(settings).text, strerror(errno));
    return true;
}

/* Sessions go with the old identity: their workers know of things that this store does not. */
static int found(struct keyspace *keyspace, bool is_recovered)
{
    struct store_identity identity = {.founded_us = clock_wall_us(), .is_recovered = is_recovered};
    crypto_random(&identity.id, sizeof(identity.id));
    keyspace_begin(keyspace);
    identity.founded_us = MAX(identity.founded_us, keyspace->summary.identity.founded_us + 1);
    keyspace_set_identity(keyspace, identity);
    for (uint64_t session = 0, wall_us; kept_session_next(keyspace->records, &session, &wall_us);)
        kept_session_delete(keyspace->records, session);
    int result = keyspace_commit(keyspace);
    return result < 0 ? result : records_checkpoint(keyspace->records);
}

static struct keyspace *open_store(const struct settings *settings, bool is_recovering,
                                   struct log *log, struct buffer *error)
{
    struct records_options options = {settings->data_dir, settings->max_queue_size, is_recovering};
    struct quoted path = absolute_path(settings);
    bool is_new = !store_exists(settings->data_dir);
    struct keyspace *keyspace;
    buffer_printf(error, "cannot open the queue store in %s: ", path.text);
    int result = keyspace_open(&keyspace, &options, error);
    if (result == 0 && (is_recovering || keyspace->summary.identity.id == 0))
        result = store_explain(error, found(keyspace, is_recovering), "give it an identity");
    if (result < 0) {
        log_error(log, "%.*s", (int)error->size, error->data);
        keyspace_close(keyspace);
        return NULL;
    }
    log_info(log, "%s queue store " STORE_ID_FORMAT " in %s, with %" PRIu64 " keys",
             is_recovering ? "recovered"
             : is_new      ? "made the new"
                           : "opened",
             keyspace->summary.identity.id, path.text, keyspace_count(keyspace));
    return keyspace;
}

struct keyspace *folder_open(const struct settings *settings, struct log *log, struct buffer *error)
{
    return open_store(settings, false, log, error);
}

int folder_recover(const struct settings *settings, struct log *log)
{
    struct buffer error = {0};
    struct keyspace *keyspace = open_store(settings, true, log, &error);
    int result = keyspace ? 0 : -EIO;
    buffer_fini(&error);
    keyspace_close(keyspace);
    return result;
}
