/* Puts a value into the middle of a list, which must exist. */
#pragma once

#include "server/store/lists/list.h"

/* The value gets that index, which is at most the length, in place of the one there if
 * `should_replace`. Returns as store_space_check_rewrite(), with nothing changed on failure. */
int list_splice_value(struct key *key, uint64_t index, bool should_replace, struct slice value);
