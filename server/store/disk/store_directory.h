/* The store's directory: private, locked, and never holding a half-made store. */
#pragma once

#include "common/buffer.h"

/* Makes sure that `directory` holds a sound store, as records_open() describes. Returns a
 * descriptor of the directory, which holds the lock until it is closed, or a negative errno. */
int store_directory_claim(const char *directory, struct buffer *error);

/* Returns `result`. If that is a failure, appends "cannot", the action and the cause to `error`. */
int store_explain(struct buffer *error, int result, const char *action);

/* Moves the closed store in `from` over the one in `to`, in one step. */
int store_directory_move(const char *from, const char *to);

/* Removes a closed store and its directory, as far as they exist. */
void store_directory_remove(const char *directory);
