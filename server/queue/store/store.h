/* Records in key order, in a directory on disk, changed by durable transactions.
 *
 * The first failure inside a transaction dooms it: from then on reads find nothing, writes do
 * nothing, and store_commit() reports the cause. From store_begin() until no checkpoint is
 * needed, the store stays on one thread. The process must ignore SIGXFSZ, so that a file size limit
 * acts as a full disk, and must not ignore SIGCHLD. */
#pragma once

#include "common/buffer.h"

/* A record with a value of this size fills one 4 KiB page. No value may be larger. */
#define STORE_MAX_VALUE_SIZE ((size_t)4072)

struct store;

struct store_record {
    struct slice key;
    struct slice value;
};

enum store_direction {
    STORE_FORWARD,
    STORE_BACKWARD,
};

/* Whether `directory` holds a store, sound or not. */
bool store_exists(const char *directory);

/* Creates the directory (but not its parents) and the store if need be, locks them, and checks the
 * whole store in a child process. On failure it appends the reason to `error`, and returns -EBUSY
 * if the store is in use, -EBADMSG if it is damaged or foreign, -EPROTO if it is of a later format,
 * or another negative errno. A store that is refused has not been written to. */
int store_open(struct store **store, const char *directory, size_t max_size, struct buffer *error);

/* Discards a transaction that is still open. Accepts NULL. */
void store_close(struct store *store);

void store_begin(struct store *store);

/* Ends the transaction. On 0 it is on disk. On -ENOTRECOVERABLE the disk failed at the last step:
 * whether it was applied is unknown, and the store must be opened again. On any other error nothing
 * was applied, and the store is usable. */
int store_commit(struct store *store);

/* Small commits reach LMDB's file, which is what a backup copies, only with a larger one or with a
 * checkpoint. Make one between transactions. It fails like store_commit(), but loses nothing. */
bool store_needs_checkpoint(const struct store *store);
int store_checkpoint(struct store *store);

/* Dooms the transaction with `error`, unless it is doomed already. */
void store_fail(struct store *store, int error);

/* Finds a record and verifies it. What is found here and below is valid until the next write. */
bool store_get(struct store *store, struct slice key, struct slice *value);

/* Finds the record nearest to `key` in `direction`, `key` included, if it shares the first
 * `prefix_size` bytes of `key`. Its value is neither read nor verified. */
bool store_seek(struct store *store, struct slice key, size_t prefix_size,
                enum store_direction direction, struct store_record *record);

void store_put(struct store *store, struct slice key, struct slice value);

/* The record need not exist. */
void store_delete(struct store *store, struct slice key);

/* The store's accounts: see store_space.h. */
struct store_space *store_space(struct store *store);
