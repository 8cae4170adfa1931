/* What we add to Jansson. */
#pragma once

#include <jansson.h>

#include "common/buffer.h"

/* A string of any bytes: as they are if they are UTF-8, and otherwise as quote_whole() shows them.
 */
json_t *json_of_text(struct slice bytes);

void json_set_number(json_t *object, const char *key, uint64_t value);

/* These give zero, or no bytes, if there is none. */
uint64_t json_get_number(const json_t *object, const char *key);
double json_get_real(const json_t *object, const char *key);
struct slice json_get_text(const json_t *object, const char *key);

/* Takes over the reference to an array of objects, and returns an array of the `count` with the
 * highest number under `key`, highest first. */
json_t *json_highest(json_t *array, const char *key, size_t count);

/* Appends `value` as one line, and gives up the caller's reference to it. */
void json_finish(json_t *value, struct buffer *out);
