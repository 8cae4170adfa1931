/* The commands that took longest to answer. Each node keeps its own latest, and SLOWLOG covers them
 * all. Any thread may use a log. */
#pragma once

#include "server/calls/functions.h"
#include "server/client/client.h"

struct slowlog;

/* It keeps nothing until it has a length. */
struct slowlog *slowlog_new(void);
void slowlog_free(struct slowlog *log);

void slowlog_set_max_length(struct slowlog *log, size_t length);

/* See excerpt.h. */
void slowlog_add(struct slowlog *log, const struct client *client, struct slice excerpt,
                 uint64_t time_us);

/* `log` is NULL on all of a node's workers but one. */
void slowlog_add_functions(struct function_table *table, struct slowlog *log);
