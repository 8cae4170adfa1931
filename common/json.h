/* What we add to Jansson. */
#pragma once

#include <jansson.h>

#include "common/buffer.h"

/* A string of any bytes: as they are if they are UTF-8, and otherwise as quote() shows them. */
json_t *json_of_text(struct slice bytes);

void json_set_number(json_t *object, const char *key, uint64_t value);

/* Zero if there is none. */
uint64_t json_get_number(const json_t *object, const char *key);

/* Appends `value` as one line, and gives up the caller's reference to it. */
void json_finish(json_t *value, struct buffer *out);
