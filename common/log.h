/* Lines for the operator, from any thread. Each place in the code that logs has its own rate limit,
 * so a flood of one kind of line hides no other. Pass other people's text through quote(). */
#pragma once

#include <stdio.h>

#include "common/base.h"

enum log_level {
    LOG_INFO,
    LOG_WARNING,
    LOG_ERROR,
};

enum log_format {
    LOG_TEXT,
    LOG_JSON, /* an object on each line */
};

/* Every function accepts a NULL log, which discards everything. */
struct log;

/* Writes lines of `least` level and above to `stream`, which must outlive the log. */
struct log *log_new(FILE *stream, enum log_level least, enum log_format format);
void log_free(struct log *log);

void log_configure(struct log *log, enum log_level least, enum log_format format);

/* `format` must be a literal: its address identifies the place for the rate limit. */
void log_write(struct log *log, enum log_level level, const char *format, ...) PRINTF_LIKE(3);

#define log_info(log, ...) log_write(log, LOG_INFO, __VA_ARGS__)
#define log_warning(log, ...) log_write(log, LOG_WARNING, __VA_ARGS__)
#define log_error(log, ...) log_write(log, LOG_ERROR, __VA_ARGS__)
