/* Decides whether a store is safe to open, without writing to it.
 *
 * LMDB trusts its file: damage makes it fault, fail an assertion or return wrong bytes. So a child
 * process reads every record and the list of free pages first, and its death is one more verdict.
 * What passes unseen is damage that leaves a sound store, such as a return to the previous commit,
 * and stray bits in the few fields of LMDB's that only a write uses, such as in branch pages. */
#pragma once

#include "common/buffer.h"

/* Returns as records_open() does, and on failure appends the reason to `error`. */
int store_check(const char *directory, struct buffer *error);
