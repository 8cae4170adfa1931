#include "server/queue/store/store.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/crypto.h"
#include "common/memory.h"
#include "server/queue/store/redo.h"
#include "server/queue/store/store_directory.h"
#include "server/queue/store/store_format.h"
#include "server/queue/store/store_space.h"

/* One of LMDB's transactions spans all of ours whose changes are in the redo file. */
struct store {
    int directory_fd;
    MDB_env *environment;
    MDB_cursor *cursor; /* of LMDB's transaction, if one is open */
    struct redo redo;
    struct store_space space;
    size_t redo_added_size; /* the accounts of `space` as of the last entry */
    size_t redo_rewritten_size;
    bool holds_freed_pages; /* LMDB's last commit freed pages, which its next may not reuse */

    bool changed;
    int error;
};

static int open_environment(struct store *store, const char *directory, uint64_t *generation)
{
    MDB_cursor *cursor;
    CHECK(mdb_env_create(&store->environment) == 0);
    CHECK(mdb_env_set_mapsize(store->environment, MIB) == 0);
    /* LMDB's own locks stay on because they are what makes mdb_copy safe. */
    int result = mdb_env_open(store->environment, directory, MDB_NOTLS, S_IRUSR | S_IWUSR);
    if (result == 0)
        result = store_format_begin(store->environment, MDB_RDONLY, &cursor);
    if (result != 0)
        return store_format_errno(result);
    *generation = store_format_get_label(cursor).generation;
    MDB_txn *transaction = mdb_cursor_txn(cursor);
    mdb_cursor_close(cursor);
    mdb_txn_abort(transaction);
    return 0;
}

static int open_files(struct store *store, const char *directory, size_t max_size,
                      struct buffer *error)
{
    uint64_t generation = 0;
    int result = open_environment(store, directory, &generation);
    if (result < 0)
        return store_explain(error, result, "open " STORE_DATA_FILE);
    result = redo_open(&store->redo, store->directory_fd, generation);
    if (result == -EBADMSG) {
        buffer_printf(error, REDO_FILE " is damaged: a commit is corrupt; it was left untouched");
        return result;
    }
    if (result < 0)
        return store_explain(error, result, "open " REDO_FILE);
    result = store_space_init(&store->space, store->environment, max_size);
    if (result < 0)
        return store_explain(error, result, "map " STORE_DATA_FILE " for max-queue-size");
    result = store_checkpoint(store);
    if (result < 0)
        return store_explain(error, result, "apply " REDO_FILE);
    /* The redo file only saves time, so the headroom has the first claim on the disk. */
    if (!store->space.disk_is_full)
        redo_grow(&store->redo);
    return store_explain(error, redo_sync(&store->redo, store->directory_fd), "sync " REDO_FILE);
}

int store_open(struct store **store, const char *directory, size_t max_size, struct buffer *error)
{
    *store = NULL;
    int fd = store_directory_claim(directory, error);
    if (fd < 0)
        return fd;
    struct store *opened = NEW(struct store);
    *opened = (struct store){.directory_fd = fd, .redo.fd = -1, .holds_freed_pages = true};
    int result = open_files(opened, directory, max_size, error);
    if (result < 0)
        store_close(opened);
    else
        *store = opened;
    return result;
}

static void abort_in_lmdb(struct store *store)
{
    if (store->cursor)
        mdb_txn_abort(mdb_cursor_txn(store->cursor));
    store->cursor = NULL;
}

void store_close(struct store *store)
{
    if (!store)
        return;
    abort_in_lmdb(store);
    mdb_env_close(store->environment);
    redo_close(&store->redo);
    close(store->directory_fd);
    free(store);
}

void store_fail(struct store *store, int error)
{
    if (store->error == 0)
        store->error = error;
}

/* Whether LMDB did or found what was asked. */
static bool succeeded(struct store *store, int result)
{
    if (result != 0 && result != MDB_NOTFOUND)
        store_fail(store, store_format_errno(result));
    return result == 0;
}

static bool move_to(struct store *store, struct slice key, MDB_val *stored)
{
    MDB_val wanted = lmdb_value(key);
    return store->error == 0 &&
           succeeded(store, mdb_cursor_get(store->cursor, &wanted, stored, MDB_SET));
}

/* Returns whether it changed anything. */
static bool apply(struct store *store, struct redo_change change)
{
    MDB_val stored;
    if (change.is_put)
        return store->error == 0 &&
               succeeded(store, store_format_put(store->cursor, change.key, change.value));
    return move_to(store, change.key, &stored) &&
           succeeded(store, mdb_cursor_del(store->cursor, 0));
}

static void on_replayed(void *store, struct redo_change change)
{
    apply(store, change);
}

void store_begin(struct store *store)
{
    store->changed = false;
    store->error = 0;
    redo_begin(&store->redo);
    if (!store->cursor &&
        succeeded(store, store_format_begin(store->environment, 0, &store->cursor)))
        store_fail(store, redo_replay(&store->redo, on_replayed, store));
}

/* Only the next transaction tells whether it was the write of the meta page that failed. */
static bool is_outcome_unknown(struct store *store)
{
    MDB_txn *transaction;
    int result = mdb_txn_begin(store->environment, NULL, 0, &transaction);
    if (result == 0)
        mdb_txn_abort(transaction);
    return result == MDB_PANIC;
}

static int commit_new_generation(struct store *store)
{
    uint64_t generation;
    crypto_random(&generation, sizeof(generation));
    if (store->error != 0 || !succeeded(store, store_format_put_label(store->cursor, generation)))
        return store->error;
    int result = store_format_errno(mdb_txn_commit(mdb_cursor_txn(store->cursor)));
    store->cursor = NULL;
    if (result < 0)
        return is_outcome_unknown(store) ? -ENOTRECOVERABLE : result;
    redo_restart(&store->redo, generation);
    return 0;
}

static int end_in_lmdb(struct store *store, bool should_write)
{
    int result = should_write ? commit_new_generation(store) : store->error;
    abort_in_lmdb(store);
    store_space_update(&store->space);
    /* After a failure the entries are replayed, and take their room again. */
    if (store_needs_checkpoint(store)) {
        store->space.added_size = store->redo_added_size;
        store->space.rewritten_size = store->redo_rewritten_size;
    }
    return result;
}

static int commit_to_lmdb(struct store *store, bool should_write)
{
    bool disk_was_full = store->space.disk_is_full;
    int result = end_in_lmdb(store, should_write);
    store->holds_freed_pages |= should_write && result == 0;
    /* Freed pages become usable one commit later. On a full disk that commit might never come. */
    if (result == 0 && store->holds_freed_pages && (disk_was_full || store->space.disk_is_full)) {
        store_begin(store);
        store->holds_freed_pages = end_in_lmdb(store, true) != 0;
    }
    return result;
}

static int commit_to_redo(struct store *store)
{
    int result = redo_append(&store->redo);
    if (result == 0) {
        store->redo_added_size = store->space.added_size;
        store->redo_rewritten_size = store->space.rewritten_size;
        return 0;
    }
    /* The entry may be on disk all the same, and only a new generation voids it. */
    abort_in_lmdb(store);
    store_begin(store);
    return commit_to_lmdb(store, true) == 0 ? result : -ENOTRECOVERABLE;
}

int store_commit(struct store *store)
{
    bool has_changes = store->changed || store_needs_checkpoint(store);
    if (store->error != 0 || !has_changes || !redo_can_append(&store->redo) ||
        !store_space_is_ample(&store->space))
        return commit_to_lmdb(store, has_changes);
    return store->changed ? commit_to_redo(store) : 0;
}

bool store_needs_checkpoint(const struct store *store)
{
    return store->redo.size > 0;
}

int store_checkpoint(struct store *store)
{
    if (!store_needs_checkpoint(store))
        return 0;
    store_begin(store);
    return commit_to_lmdb(store, true);
}

bool store_get(struct store *store, struct slice key, struct slice *value)
{
    MDB_val stored;
    if (!move_to(store, key, &stored))
        return false;
    if (!store_format_verify(lmdb_value(key), stored)) {
        store_fail(store, -EBADMSG);
        return false;
    }
    *value = store_format_value(stored);
    return true;
}

bool store_seek(struct store *store, struct slice key, size_t prefix_size,
                enum store_direction direction, struct store_record *record)
{
    if (store->error != 0)
        return false;
    MDB_val found = lmdb_value(key);
    MDB_val stored;
    int result = mdb_cursor_get(store->cursor, &found, &stored, MDB_SET_RANGE);
    if (direction == STORE_BACKWARD) {
        if (result == MDB_NOTFOUND)
            result = mdb_cursor_get(store->cursor, &found, &stored, MDB_LAST);
        else if (result == 0 && !slice_equal(lmdb_slice(found), key))
            result = mdb_cursor_get(store->cursor, &found, &stored, MDB_PREV);
    }
    if (!succeeded(store, result) || found.mv_size < prefix_size ||
        memcmp(found.mv_data, key.data, prefix_size) != 0)
        return false;
    *record = (struct store_record){lmdb_slice(found), store_format_value(stored)};
    return true;
}

static void make_change(struct store *store, struct redo_change change)
{
    if (!apply(store, change))
        return;
    store->changed = true;
    redo_note(&store->redo, change);
}

void store_put(struct store *store, struct slice key, struct slice value)
{
    CHECK(value.size <= STORE_MAX_VALUE_SIZE);
    make_change(store, (struct redo_change){true, key, value});
}

void store_delete(struct store *store, struct slice key)
{
    make_change(store, (struct redo_change){false, key, SLICE("")});
}

struct store_space *store_space(struct store *store)
{
    return &store->space;
}
