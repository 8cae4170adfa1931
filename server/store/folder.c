#include "server/store/folder.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "cluster/consensus/consensus.h"
#include "common/clock.h"
#include "common/quote.h"
#include "server/store/disk/store_directory.h"
#include "server/store/kept_responses.h"

/* The log between two checkpoints, and what lies unused at the ends of its segments. */
#define LOG_MARGIN (32 * MIB)
#define REFILL_PIECE_SIZE MIB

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

/* Nodes on one machine may share a data-dir that only one of them uses. */
static bool has_own_log(struct folder *folder)
{
    const struct settings *settings = folder->settings;
    struct wal wal = {0};
    struct wal_disk disk = wal_file_disk(&folder->log_file);
    if (wal_file_exists(settings->data_dir) &&
        wal_file_open(&folder->log_file, settings->data_dir) == 0)
        wal_open(&wal, &disk);
    wal_close(&wal);
    synced_file_close(&folder->log_file);
    return strcmp(wal.name, settings->node_name) == 0;
}

void folder_init(struct folder *folder, const struct settings *settings, struct log *log)
{
    struct buffer path = {0};
    buffer_printf(&path, "%s/refill%c", settings->data_dir, '\0');
    *folder = (struct folder){settings, log, .refill_path = path.data, .log_file.fd = -1};
    const char *names = settings->queue_node ? settings->queue_node : "";
    bool is_named = names_has(names, settings->node_name);
    folder->is_replicated = is_named ? names_count(names) > 1 : names[0] && has_own_log(folder);
    folder->is_unused = !is_named && !folder->is_replicated && store_exists(settings->data_dir);
}

void folder_fini(struct folder *folder)
{
    synced_file_close(&folder->log_file);
    free(folder->refill_path);
}

bool folder_can_wait(const struct folder *folder)
{
    const struct settings *settings = folder->settings;
    if (settings->is_store_wanted || store_exists(settings->data_dir))
        return false;
    if (access(settings->data_dir, W_OK | X_OK) == 0 || (errno == ENOENT && access(".", W_OK) == 0))
        log_info(folder->log, "the queue store will be made in %s, at its first command",
                 absolute_path(settings).text);
    else
        log_warning(folder->log, "queues will not work: %s cannot be written (%s); set data-dir",
                    absolute_path(settings).text, strerror(errno));
    return true;
}

void folder_log_failure(const struct folder *folder, struct slice reason)
{
    log_error(folder->log, "cannot open the queue store in %s: %.*s",
              absolute_path(folder->settings).text, (int)reason.size, reason.data);
}

int folder_open_log(struct folder *folder, struct wal_disk *disk, struct buffer *error)
{
    store_directory_remove(folder->refill_path);
    *disk = wal_file_disk(&folder->log_file);
    return store_explain(error, wal_file_open(&folder->log_file, folder->settings->data_dir),
                         "open " WAL_FILE);
}

/* Sessions go with the old identity: their workers know of things that this store does not. All in
 * one commit, which also ends a replicated store's being one. */
static int give_identity(struct keyspace *keyspace, bool is_recovered)
{
    struct records *records = keyspace->records;
    keyspace_begin(keyspace);
    struct store_identity identity =
        store_identity_new(MAX(clock_wall_us(), keyspace->summary.identity.founded_us + 1));
    identity.is_recovered = is_recovered;
    keyspace_set_identity(keyspace, identity);
    for (uint64_t session = 0, wall_us; kept_session_next(records, &session, &wall_us);)
        kept_session_delete(records, session);
    int result = keyspace_commit(keyspace);
    if (result == 0 && records_position(records).size > 0)
        records_set_position(records, SLICE(""));
    return result < 0 ? result : records_checkpoint(records);
}

struct replay {
    struct records *records;
    struct buffer unfinished;
    int result;
};

static void on_replayed(void *context, struct slice changes)
{
    struct replay *replay = context;
    if (replay->result == 0)
        replay->result = records_apply(replay->records, &replay->unfinished, changes);
}

/* What was answered last is only in the log. */
static int apply_log(struct folder *folder, struct keyspace *keyspace, struct buffer *error)
{
    struct replay replay = {.records = keyspace->records};
    struct wal_disk disk;
    if (!wal_file_exists(folder->settings->data_dir))
        return 0;
    int result = folder_open_log(folder, &disk, error);
    if (result < 0)
        return result;
    result = consensus_replay(&disk, records_position(replay.records), on_replayed, &replay);
    buffer_fini(&replay.unfinished);
    keyspace_invalidate(keyspace);
    if (result == -EBADMSG)
        buffer_printf(error, WAL_FILE " is damaged; remove it to go on without the last moments");
    return result == -EBADMSG
               ? result
               : store_explain(error, result < 0 ? result : replay.result, "apply " WAL_FILE);
}

static int recover(struct folder *folder, struct keyspace *keyspace, struct buffer *error)
{
    int result = apply_log(folder, keyspace, error);
    if (result == 0)
        result = store_explain(error, give_identity(keyspace, true), "give it an identity");
    return result < 0 ? result
                      : store_explain(error, wal_file_remove(folder->settings->data_dir),
                                      "remove " WAL_FILE);
}

/* A replicated store gets its identity when it is founded. */
static int prepare(const struct folder *folder, struct keyspace *keyspace, struct buffer *error)
{
    if (!folder->is_replicated && records_position(keyspace->records).size > 0) {
        buffer_printf(error,
                      "it is one of several copies, but queue-node has one name. To go on with "
                      "this copy alone, run fanbus --recover-store once");
        return -ESTALE;
    }
    if (keyspace->summary.identity.id != 0 ||
        (folder->is_replicated && keyspace_count(keyspace) == 0))
        return 0;
    return store_explain(error, give_identity(keyspace, false), "give it an identity");
}

static struct keyspace *open_store(struct folder *folder, bool is_recovering, struct buffer *error)
{
    const struct settings *settings = folder->settings;
    struct records_options options = {settings->data_dir, settings->max_queue_size, is_recovering};
    struct quoted path = absolute_path(settings);
    bool is_new = !store_exists(settings->data_dir);
    struct keyspace *keyspace;
    buffer_printf(error, "cannot open the queue store in %s: ", path.text);
    int result = keyspace_open(&keyspace, &options, error);
    if (result == 0)
        result =
            is_recovering ? recover(folder, keyspace, error) : prepare(folder, keyspace, error);
    if (result < 0) {
        log_error(folder->log, "%.*s", (int)error->size, error->data);
        keyspace_close(keyspace);
        return NULL;
    }
    if (keyspace->summary.identity.id == 0)
        log_info(folder->log, "this copy of the queue store, in %s, is new and empty", path.text);
    else
        log_info(folder->log, "%s queue store " STORE_ID_FORMAT " in %s, with %" PRIu64 " keys",
                 is_recovering ? "recovered"
                 : is_new      ? "made the new"
                               : "opened",
                 keyspace->summary.identity.id, path.text, keyspace_count(keyspace));
    return keyspace;
}

static struct keyspace *open_main(void *folder, struct buffer *error)
{
    return open_store(folder, false, error);
}

static struct records *open_refill(void *context)
{
    const struct folder *folder = context;
    struct records *records;
    struct buffer error = {0};
    store_directory_remove(folder->refill_path);
    if (records_open(
            &records,
            &(struct records_options){folder->refill_path, folder->settings->max_queue_size, false},
            &error) < 0)
        log_error(folder->log, "cannot refill the queue store: %.*s", (int)error.size, error.data);
    buffer_fini(&error);
    return records;
}

static int end_refill(void *context, bool is_complete)
{
    const struct folder *folder = context;
    int result =
        is_complete ? store_directory_move(folder->refill_path, folder->settings->data_dir) : 0;
    store_directory_remove(folder->refill_path);
    if (result < 0)
        log_error(folder->log, "cannot put the refilled queue store in place: %s",
                  strerror(-result));
    return result;
}

/* A job of the largest size goes into the log again when it is popped, with its reply. */
static size_t margin(void *context)
{
    struct folder *folder = context;
    int64_t taken = wal_file_disk(&folder->log_file).size(&folder->log_file);
    size_t needed = LOG_MARGIN + 2 * folder->settings->max_message_size;
    return needed - MIN(needed, (size_t)MAX(taken, 0));
}

struct replica_folder folder_functions(struct folder *folder)
{
    return (struct replica_folder){folder,      REFILL_PIECE_SIZE, open_main,
                                   open_refill, end_refill,        margin};
}

static int is_file(const struct dirent *entry)
{
    return entry->d_name[0] != '.' && strcmp(entry->d_name, "lost+found") != 0;
}

/* A slip in the path, or in a backup's name, must not replace the store with an empty one. */
static bool is_store_or_empty(const struct folder *folder)
{
    if (store_exists(folder->settings->data_dir))
        return true;
    struct dirent **files = NULL;
    int count = scandir(folder->settings->data_dir, &files, is_file, NULL);
    if (count != 0)
        folder_log_failure(folder, count < 0
                                       ? slice_of(strerror(errno))
                                       : SLICE("it has no data.mdb, and is not empty either"));
    for (int i = 0; i < count; i++)
        free(files[i]);
    free(files);
    return count == 0;
}

int folder_recover(const struct settings *settings, struct log *log)
{
    struct folder folder;
    struct buffer error = {0};
    folder_init(&folder, settings, log);
    struct keyspace *keyspace =
        is_store_or_empty(&folder) ? open_store(&folder, true, &error) : NULL;
    int result = keyspace ? 0 : -EIO;
    buffer_fini(&error);
    keyspace_close(keyspace);
    folder_fini(&folder);
    return result;
}
