#include "server/queue/store/store.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/memory.h"
#include "server/queue/store/store_directory.h"
#include "server/queue/store/store_format.h"
#include "server/queue/store/store_space.h"

struct store {
    int directory_fd;
    MDB_env *environment;
    struct store_space space;
    bool holds_freed_pages; /* the last commit freed pages, which the next may not reuse */

    MDB_cursor *cursor; /* of the open transaction */
    bool changed;
    int error;
};

static int open_environment(struct store *store, const char *directory, size_t max_size)
{
    CHECK(mdb_env_create(&store->environment) == 0);
    CHECK(mdb_env_set_mapsize(store->environment, MIB) == 0);
    /* MDB_NOMETASYNC would be faster, but a power cut could undo the last commit. LMDB's own locks
     * stay on because they are what makes mdb_copy safe. */
    int result = mdb_env_open(store->environment, directory, MDB_NOTLS, S_IRUSR | S_IWUSR);
    if (result != 0)
        return store_format_errno(result);
    return store_space_init(&store->space, store->environment, max_size);
}

int store_open(struct store **store, const char *directory, size_t max_size, struct buffer *error)
{
    *store = NULL;
    int fd = store_directory_claim(directory, error);
    if (fd < 0)
        return fd;
    struct store *opened = NEW(struct store);
    opened->directory_fd = fd;
    opened->holds_freed_pages = true;
    int result = open_environment(opened, directory, max_size);
    if (result < 0) {
        buffer_printf(error, "cannot open and map " STORE_DATA_FILE " for up to %zu bytes: %s",
                      max_size, strerror(-result));
        store_close(opened);
        return result;
    }
    *store = opened;
    return 0;
}

void store_close(struct store *store)
{
    if (!store)
        return;
    if (store->cursor)
        mdb_txn_abort(mdb_cursor_txn(store->cursor));
    mdb_env_close(store->environment);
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

void store_begin(struct store *store)
{
    CHECK(!store->cursor);
    store->changed = false;
    store->error = store_format_errno(store_format_begin(store->environment, 0, &store->cursor));
}

static int end_transaction(struct store *store)
{
    if (!store->cursor)
        return store->error;
    MDB_txn *transaction = mdb_cursor_txn(store->cursor);
    store->cursor = NULL;
    if (store->error != 0) {
        mdb_txn_abort(transaction);
        return store->error;
    }
    int result = store_format_errno(mdb_txn_commit(transaction));
    if (result == 0)
        return 0;
    /* Only the next transaction tells whether it was the write of the meta page that failed. */
    int next = mdb_txn_begin(store->environment, NULL, 0, &transaction);
    if (next == 0)
        mdb_txn_abort(transaction);
    return next == MDB_PANIC ? -ENOTRECOVERABLE : result;
}

/* Freed pages become usable one commit later. On a full disk that commit might never come. */
static void release_freed_pages(struct store *store)
{
    store_begin(store);
    if (store->error == 0)
        succeeded(store, store_format_put_version(store->cursor));
    store->holds_freed_pages = end_transaction(store) != 0;
    store_space_update(&store->space);
}

int store_commit(struct store *store)
{
    bool disk_was_full = store->space.disk_is_full;
    int result = end_transaction(store);
    store->holds_freed_pages |= store->changed && result == 0;
    store_space_update(&store->space);
    if (store->holds_freed_pages && (disk_was_full || store->space.disk_is_full))
        release_freed_pages(store);
    return result;
}

static struct slice without_checksum(MDB_val stored)
{
    return (struct slice){stored.mv_data,
                          stored.mv_size - MIN(stored.mv_size, STORE_CHECKSUM_SIZE)};
}

static bool move_to(struct store *store, struct slice key, MDB_val *stored)
{
    MDB_val wanted = lmdb_value(key);
    return store->error == 0 &&
           succeeded(store, mdb_cursor_get(store->cursor, &wanted, stored, MDB_SET));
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
    *value = without_checksum(stored);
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
    *record = (struct store_record){lmdb_slice(found), without_checksum(stored)};
    return true;
}

void store_put(struct store *store, struct slice key, struct slice value)
{
    CHECK(value.size <= STORE_MAX_VALUE_SIZE);
    if (store->error == 0)
        store->changed |= succeeded(store, store_format_put(store->cursor, key, value));
}

void store_delete(struct store *store, struct slice key)
{
    MDB_val stored;
    if (move_to(store, key, &stored))
        store->changed |= succeeded(store, mdb_cursor_del(store->cursor, 0));
}

struct store_space *store_space(struct store *store)
{
    return &store->space;
}
