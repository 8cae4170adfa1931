/* What we add to Jansson. */
#pragma once

#include <jansson.h>

#include "common/slice.h"

/* A string of any bytes: as they are if they are UTF-8, and otherwise as quote() shows them. */
json_t *json_of_text(struct slice bytes);
