/* Records in key order, in a directory on disk, changed by durable transactions.
 *
 * The first failure inside a transaction dooms it: from then on reads find nothing, writes do
 * nothing, and records_commit() reports the cause. From records_begin() until no checkpoint is
 * needed, the store stays on one thread. The process must ignore SIGXFSZ, so that a file size limit
 * acts as a full disk, and must not ignore SIGCHLD. */
#pragma once

#include "common/buffer.h"

/* A record with a value of this size fills one 4 KiB page. No value may be larger. */
#define STORE_MAX_VALUE_SIZE ((size_t)4072)

struct records;

struct records_options {
    const char *directory;
    size_t max_size;
    bool is_recovering; /* take a store that has been parted from its redo file, such as a backup */
};

struct found_record {
    struct slice key;
    struct slice value;
};

enum seek_direction {
    SEEK_FORWARD,
    SEEK_BACKWARD,
};

/* Whether `directory` holds a store, sound or not. */
bool store_exists(const char *directory);

/* Creates the directory (but not its parents) and the store if need be, locks them, and checks the
 * whole store in a child process. On failure it appends the reason to `error`, and returns -EBUSY
 * if the store is in use, -EBADMSG if it is damaged or foreign, -EPROTO if it is of a later format,
 * -ESTALE if it needs recovering, or another negative errno. A store that is refused has not been
 * written to. */
int records_open(struct records **records, const struct records_options *options,
                 struct buffer *error);

/* Discards a transaction that is still open. Accepts NULL. */
void records_close(struct records *records);

void records_begin(struct records *records);

/* Ends the transaction. On 0 it is on disk. On -ENOTRECOVERABLE the disk failed at the last step:
 * whether it was applied is unknown, and the store must be opened again. On any other error nothing
 * was applied, and the store is usable. */
int records_commit(struct records *records);

/* Small commits reach LMDB's file, which is what a backup copies, only with a larger one or with a
 * checkpoint. Make one between transactions. It fails like records_commit(), but loses nothing. */
bool records_is_ahead(const struct records *records);
bool records_needs_checkpoint(const struct records *records);
int records_checkpoint(struct records *records);

/* Dooms the transaction with `error`, unless it is doomed already. */
void records_fail(struct records *records, int error);

/* Finds a record and verifies it. What is found here and below is valid until the next write. */
bool records_get(struct records *records, struct slice key, struct slice *value);

/* Finds the record nearest to `key` in `direction`, `key` included, if it shares the first
 * `prefix_size` bytes of `key`. Its value is neither read nor verified. */
bool records_seek(struct records *records, struct slice key, size_t prefix_size,
                  enum seek_direction direction, struct found_record *record);

void records_put(struct records *records, struct slice key, struct slice value);

/* The record need not exist. */
void records_delete(struct records *records, struct slice key);

/* From now on each change first appends what would undo it: a change, then u32 its size. NULL ends
 * that. */
void records_set_undo(struct records *records, struct buffer *undo);

/* A store with a position is replicated. Its commits write nothing, and leave their changes for the
 * caller to take and to make durable elsewhere. Only a checkpoint writes, and none is made between
 * a change and the next position. After a failure, call records_rewind(). */
struct slice records_position(const struct records *records);
struct buffer *records_changes(struct records *records);

/* Between transactions, and a lone store must need no checkpoint. The next one stores it. */
void records_set_position(struct records *records, struct slice position);

/* Goes back to the last checkpoint. */
int records_rewind(struct records *records);

/* Makes changes from another copy, as a transaction of their own. They are not left to be taken.
 * They may end in the middle of one, whose start `unfinished` keeps for the next call. */
int records_apply(struct records *records, struct buffer *unfinished, struct slice changes);

/* Appends the records after the key in `cursor` to `out`, as changes, until that has `enough`
 * bytes. The cursor is empty at first, and again after the last. */
void records_export(struct records *records, struct buffer *cursor, size_t enough,
                    struct buffer *out);

/* How many records have been sought, read or written so far. */
uint64_t records_work(const struct records *records);

/* Whether one of its files has been deleted. Every commit then fails with -ENOENT. */
bool records_are_removed(const struct records *records);

/* The store's accounts: see store_space.h. */
struct store_space *records_space(struct records *records);
