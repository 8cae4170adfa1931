/* Many glob patterns, arranged so that a text finds its matches without visiting the others.
 *
 * Patterns share a tree for as long as they begin alike, wildcards included, and a search leaves a
 * branch at the first literal byte that the text lacks. It reads the text once for each star that
 * it reaches. Patterns that differ only inside classes, or only after their 16th star, are tried
 * one by one. At worst a search costs the size of the text times that of all the patterns.
 *
 * Adding and removing take time in proportion to the pattern. An index is for one thread. */
#pragma once

#include "common/hash.h"

struct glob_index;

/* `key` must outlive the index. */
struct glob_index *glob_index_new(const struct hash_key *key);

/* The index need not be empty. Accepts NULL. */
void glob_index_free(struct glob_index *index);

/* About the most memory that adding `pattern` takes. */
size_t glob_index_cost(struct slice pattern);

/* `pattern` must not be in the index yet. Its bytes stay valid and in place until it is removed. */
void glob_index_add(struct glob_index *index, struct slice pattern, void *value);

/* `pattern` must have been added with `value`. */
void glob_index_remove(struct glob_index *index, struct slice pattern, void *value);

/* Gives the values of exactly the patterns that match `text`, each once and in no particular order,
 * and returns their number. The array belongs to the index and is valid until the next call on it.
 * Adds its steps to `work`, and gives up, with only some of the values, once that is over
 * `max_work`. */
size_t glob_index_match(struct glob_index *index, struct slice text, void *const **values,
                        size_t *work, size_t max_work);
