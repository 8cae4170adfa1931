#include "server/store/disk/records.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/crypto.h"
#include "common/memory.h"
#include "server/store/disk/redo.h"
#include "server/store/disk/store_directory.h"
#include "server/store/disk/store_format.h"
#include "server/store/disk/store_space.h"

/* One of LMDB's transactions spans all of ours whose changes are in the redo file. */
struct records {
    int directory_fd;
    MDB_env *environment;
    MDB_cursor *cursor; /* of LMDB's transaction, if one is open */
    struct redo redo;
    struct store_space space;
    size_t redo_added_size; /* the accounts of `space` as of the last entry */
    size_t redo_rewritten_size;
    bool holds_freed_pages; /* LMDB's last commit freed pages, which its next may not reuse */

    bool
        is_label_old; /* so no change may go to the redo file, where an old release would find it */
    uint64_t work;
    bool changed;
    struct buffer *undo;

    struct buffer position; /* empty unless it is replicated */
    struct buffer changes;  /* that have not been taken */
    bool is_ahead;          /* of LMDB's last commit */
    bool is_past_position;
    int error;
};

static bool is_replicated(const struct records *records)
{
    return records->position.size > 0;
}

static int read_label(struct records *records, struct store_label *label)
{
    MDB_cursor *cursor;
    int result = store_format_begin(records->environment, MDB_RDONLY, &cursor);
    if (result != 0)
        return store_format_errno(result);
    *label = store_format_get_label(cursor);
    records->position.size = 0;
    buffer_append(&records->position, label->position);
    MDB_txn *transaction = mdb_cursor_txn(cursor);
    mdb_cursor_close(cursor);
    mdb_txn_abort(transaction);
    return 0;
}

static int open_environment(struct records *records, const char *directory,
                            struct store_label *label)
{
    CHECK(mdb_env_create(&records->environment) == 0);
    CHECK(mdb_env_set_mapsize(records->environment, MIB) == 0);
    /* LMDB's own locks stay on because they are what makes mdb_copy safe. Reading ahead would
     * push out what is in use, once the store is larger than memory. */
    int result =
        mdb_env_open(records->environment, directory, MDB_NOTLS | MDB_NORDAHEAD, S_IRUSR | S_IWUSR);
    return result == 0 ? read_label(records, label) : store_format_errno(result);
}

/* A store that has had a commit has had a redo file, which may have held later ones. */
static bool lacks_redo_file(const struct records *records, struct store_label label)
{
    return label.version > 1 && label.generation != 0 &&
           faccessat(records->directory_fd, REDO_FILE, F_OK, 0) != 0 && errno == ENOENT;
}

static int open_files(struct records *records, const struct records_options *options,
                      struct buffer *error)
{
    struct store_label label = {0};
    int result = open_environment(records, options->directory, &label);
    if (result < 0)
        return store_explain(error, result, "open " STORE_DATA_FILE);
    if (!options->is_recovering && lacks_redo_file(records, label)) {
        buffer_printf(error, STORE_DATA_FILE
                      " has no " REDO_FILE ", so it may lack what was answered last. "
                      "If it is a backup that is to be restored, run fanbus --recover-store once");
        return -ESTALE;
    }
    records->is_label_old = label.version < STORE_VERSION || label.generation == 0;
    result = redo_open(&records->redo, records->directory_fd, label.generation);
    if (result == -EBADMSG) {
        buffer_printf(error, REDO_FILE " is damaged: a commit is corrupt; it was left untouched");
        return result;
    }
    if (result < 0)
        return store_explain(error, result, "open " REDO_FILE);
    result = store_space_init(&records->space, records->environment, options->max_size);
    if (result < 0)
        return store_explain(error, result, "map " STORE_DATA_FILE " for max-queue-size");
    result = records_checkpoint(records);
    if (result < 0)
        return store_explain(error, result, "apply " REDO_FILE);
    /* The redo file only saves time, so the headroom has the first claim on the disk. */
    if (!records->space.disk_is_full)
        redo_grow(&records->redo, records->space.contents_size);
    return store_explain(error, redo_sync(&records->redo, records->directory_fd),
                         "sync " REDO_FILE);
}

int records_open(struct records **records, const struct records_options *options,
                 struct buffer *error)
{
    *records = NULL;
    int fd = store_directory_claim(options->directory, error);
    if (fd < 0)
        return fd;
    struct records *opened = NEW(struct records);
    *opened = (struct records){.directory_fd = fd, .redo.file.fd = -1, .holds_freed_pages = true};
    int result = open_files(opened, options, error);
    if (result < 0)
        records_close(opened);
    else
        *records = opened;
    return result;
}

static void abort_in_lmdb(struct records *records)
{
    if (records->cursor)
        mdb_txn_abort(mdb_cursor_txn(records->cursor));
    records->cursor = NULL;
}

void records_close(struct records *records)
{
    if (!records)
        return;
    abort_in_lmdb(records);
    mdb_env_close(records->environment);
    redo_close(&records->redo);
    close(records->directory_fd);
    buffer_fini(&records->position);
    buffer_fini(&records->changes);
    free(records);
}

void records_fail(struct records *records, int error)
{
    if (records->error == 0)
        records->error = error;
}

/* Whether LMDB did or found what was asked. */
static bool succeeded(struct records *records, int result)
{
    if (result != 0 && result != MDB_NOTFOUND)
        records_fail(records, store_format_errno(result));
    return result == 0;
}

static bool move_to(struct records *records, struct slice key, MDB_val *stored)
{
    MDB_val wanted = lmdb_value(key);
    records->work++;
    return records->error == 0 &&
           succeeded(records, mdb_cursor_get(records->cursor, &wanted, stored, MDB_SET));
}

/* Returns whether it changed anything. */
static bool apply(struct records *records, struct change change)
{
    MDB_val stored;
    if (change.is_put)
        return records->error == 0 &&
               succeeded(records, store_format_put(records->cursor, change.key, change.value));
    return move_to(records, change.key, &stored) &&
           succeeded(records, mdb_cursor_del(records->cursor, 0));
}

static void on_replayed(void *records, struct change change)
{
    apply(records, change);
}

void records_begin(struct records *records)
{
    records->changed = false;
    records->error = 0;
    redo_begin(&records->redo);
    if (!records->cursor &&
        succeeded(records, store_format_begin(records->environment, 0, &records->cursor)))
        records_fail(records, redo_replay(&records->redo, on_replayed, records));
}

/* Only the next transaction tells whether it was the write of the meta page that failed. */
static bool is_outcome_unknown(struct records *records)
{
    MDB_txn *transaction;
    int result = mdb_txn_begin(records->environment, NULL, 0, &transaction);
    if (result == 0)
        mdb_txn_abort(transaction);
    return result == MDB_PANIC;
}

static int commit_new_generation(struct records *records)
{
    uint64_t generation;
    crypto_random(&generation, sizeof(generation));
    if (records->error != 0 ||
        !succeeded(records,
                   store_format_put_label(records->cursor, generation, records_position(records))))
        return records->error;
    int result = store_format_errno(mdb_txn_commit(mdb_cursor_txn(records->cursor)));
    records->cursor = NULL;
    if (result < 0)
        return is_outcome_unknown(records) ? -ENOTRECOVERABLE : result;
    redo_restart(&records->redo, generation);
    records->is_label_old = false;
    return 0;
}

static int end_in_lmdb(struct records *records, bool should_write)
{
    int result = should_write ? commit_new_generation(records) : records->error;
    abort_in_lmdb(records);
    store_space_update(&records->space);
    records->is_ahead = records->is_past_position = false;
    /* After a failure the entries are replayed, and take their room again. */
    if (records_needs_checkpoint(records)) {
        records->space.added_size = records->redo_added_size;
        records->space.rewritten_size = records->redo_rewritten_size;
    }
    return result;
}

static int commit_to_lmdb(struct records *records, bool should_write)
{
    bool disk_was_full = records->space.disk_is_full;
    int result = end_in_lmdb(records, should_write);
    records->holds_freed_pages |= should_write && result == 0;
    /* Freed pages become usable one commit later. On a full disk that commit might never come. */
    if (result == 0 && records->holds_freed_pages &&
        (disk_was_full || records->space.disk_is_full)) {
        records_begin(records);
        records->holds_freed_pages = end_in_lmdb(records, true) != 0;
    }
    if (result == 0 && should_write && !is_replicated(records) &&
        store_space_is_ample(&records->space))
        redo_grow(&records->redo, records->space.contents_size);
    return result;
}

static size_t added_since_redo(const struct records *records)
{
    return records->space.added_size - (records->redo.size > 0 ? records->redo_added_size : 0);
}

static int commit_to_redo(struct records *records)
{
    int result = redo_append(&records->redo);
    if (result == 0) {
        records->redo_added_size = records->space.added_size;
        records->redo_rewritten_size = records->space.rewritten_size;
        return 0;
    }
    /* The entry may be on disk all the same, and only a new generation voids it. */
    abort_in_lmdb(records);
    records_begin(records);
    return commit_to_lmdb(records, true) == 0 ? result : -ENOTRECOVERABLE;
}

int records_commit(struct records *records)
{
    if (is_replicated(records)) {
        if (!records->is_ahead)
            abort_in_lmdb(records);
        return records->error;
    }
    bool has_changes = records->changed || records_needs_checkpoint(records);
    if (records->changed && records_are_removed(records))
        records_fail(records, -ENOENT);
    if (records->error != 0 || !has_changes || records->is_label_old ||
        !redo_can_append(&records->redo, added_since_redo(records)) ||
        !store_space_is_ample(&records->space))
        return commit_to_lmdb(records, has_changes);
    return records->changed ? commit_to_redo(records) : 0;
}

bool records_is_ahead(const struct records *records)
{
    return records->redo.size > 0 || records->is_ahead;
}

bool records_needs_checkpoint(const struct records *records)
{
    return records_is_ahead(records) && !records->is_past_position;
}

int records_checkpoint(struct records *records)
{
    if (!records_needs_checkpoint(records))
        return 0;
    records_begin(records);
    if (is_replicated(records) && records_are_removed(records))
        records_fail(records, -ENOENT);
    return commit_to_lmdb(records, true);
}

bool records_get(struct records *records, struct slice key, struct slice *value)
{
    MDB_val stored;
    if (!move_to(records, key, &stored))
        return false;
    if (!store_format_verify(lmdb_value(key), stored)) {
        records_fail(records, -EBADMSG);
        return false;
    }
    *value = store_format_value(stored);
    return true;
}

bool records_seek(struct records *records, struct slice key, size_t prefix_size,
                  enum seek_direction direction, struct found_record *record)
{
    if (records->error != 0)
        return false;
    records->work++;
    MDB_val found = lmdb_value(key);
    MDB_val stored;
    int result = mdb_cursor_get(records->cursor, &found, &stored, MDB_SET_RANGE);
    if (direction == SEEK_BACKWARD) {
        if (result == MDB_NOTFOUND)
            result = mdb_cursor_get(records->cursor, &found, &stored, MDB_LAST);
        else if (result == 0 && !slice_equal(lmdb_slice(found), key))
            result = mdb_cursor_get(records->cursor, &found, &stored, MDB_PREV);
    }
    if (!succeeded(records, result) || found.mv_size < prefix_size ||
        memcmp(found.mv_data, key.data, prefix_size) != 0)
        return false;
    *record = (struct found_record){lmdb_slice(found), store_format_value(stored)};
    return true;
}

void records_set_undo(struct records *records, struct buffer *undo)
{
    records->undo = undo;
}

static void note_undo(struct records *records, struct slice key)
{
    struct change change = {.key = key, .value = SLICE("")};
    size_t start = records->undo->size;
    change.is_put = records_get(records, key, &change.value);
    change_encode(change, records->undo);
    encode_u32(records->undo, (uint32_t)(records->undo->size - start));
}

static void make_change(struct records *records, struct change change)
{
    if (records->undo)
        note_undo(records, change.key);
    if (!apply(records, change))
        return;
    records->changed = true;
    records->work++;
    if (is_replicated(records)) {
        records->is_ahead = records->is_past_position = true;
        change_encode(change, &records->changes);
    } else {
        redo_note(&records->redo, change);
    }
}

void records_put(struct records *records, struct slice key, struct slice value)
{
    CHECK(value.size <= STORE_MAX_VALUE_SIZE);
    make_change(records, (struct change){true, key, value});
}

void records_delete(struct records *records, struct slice key)
{
    make_change(records, (struct change){false, key, SLICE("")});
}

struct slice records_position(const struct records *records)
{
    return buffer_slice(&records->position);
}

void records_set_position(struct records *records, struct slice position)
{
    CHECK(records->redo.size == 0);
    if (!records->is_ahead && slice_equal(position, records_position(records)))
        return;
    records->position.size = 0;
    buffer_append(&records->position, position);
    records->is_ahead = true;
    records->is_past_position = false;
}

struct buffer *records_changes(struct records *records)
{
    return &records->changes;
}

int records_rewind(struct records *records)
{
    buffer_fini(&records->changes);
    end_in_lmdb(records, false);
    return read_label(records, &(struct store_label){0});
}

static void apply_whole(struct records *records, struct slice *changes)
{
    records->space.added_size += changes->size;
    for (struct change change; change_next(changes, &change);) {
        if (change.value.size > STORE_MAX_VALUE_SIZE || slice_equal(change.key, STORE_LABEL_KEY))
            records_fail(records, -EBADMSG);
        if (is_replicated(records))
            apply(records, change);
        else
            make_change(records, change);
    }
    if (is_replicated(records))
        records->is_ahead = records->is_past_position = true;
}

int records_apply(struct records *records, struct buffer *unfinished, struct slice changes)
{
    struct buffer joined = *unfinished;
    if (joined.size > 0) {
        buffer_append(&joined, changes);
        changes = buffer_slice(&joined);
    }
    records_begin(records);
    apply_whole(records, &changes);
    *unfinished = (struct buffer){0};
    buffer_append(unfinished, changes);
    buffer_fini(&joined);
    return records_commit(records);
}

void records_export(struct records *records, struct buffer *cursor, size_t enough,
                    struct buffer *out)
{
    struct found_record found;
    struct slice value;
    while (out->size < enough) {
        encode_u8(cursor, 0);
        bool is_found = records_seek(records, buffer_slice(cursor), 0, SEEK_FORWARD, &found);
        cursor->size = 0;
        if (!is_found || !records_get(records, found.key, &value))
            return;
        buffer_append(cursor, found.key);
        if (!slice_equal(found.key, STORE_LABEL_KEY))
            change_encode((struct change){true, found.key, value}, out);
    }
}

uint64_t records_work(const struct records *records)
{
    return records->work;
}

bool records_are_removed(const struct records *records)
{
    return file_is_removed(records->space.fd) || file_is_removed(records->redo.file.fd);
}

struct store_space *records_space(struct records *records)
{
    return &records->space;
}
