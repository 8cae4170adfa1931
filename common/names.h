/* A few node names in one string, sorted and between commas, so that equal sets are equal strings.
 */
#pragma once

#include "common/base.h"
#include "common/slice.h"

#define NAMES_MAX_COUNT 5
#define NAMES_MAX_NAME_SIZE 128
#define NAMES_MAX_SIZE (NAMES_MAX_COUNT * (NAMES_MAX_NAME_SIZE + 1)) /* with its terminator */

/* Takes the first name off `rest`. It is empty after the last. */
struct slice names_take(struct slice *rest);

size_t names_count(const char *names);
bool names_has(const char *names, const char *name);
