/* What the parts that read the settings file share: libyaml's nodes, and how to blame a line. */
#pragma once

#include <yaml.h>

#include "server/auth/users.h"
#include "server/settings/choices.h"

struct reader {
    struct choices *choices;
    struct users *users;
    struct slice path;
    struct slice contents;
    yaml_document_t document;
    size_t (*first_lines)[2]; /* of each key, by row and by names_file; 0 until it is seen */
};

static inline size_t reader_line(yaml_mark_t mark)
{
    return mark.line + 1;
}

static inline const yaml_node_t *reader_node(struct reader *reader, int index)
{
    return yaml_document_get_node(&reader->document, index);
}

/* Terminated. */
static inline struct slice reader_text(const yaml_node_t *scalar)
{
    return (struct slice){(const char *)scalar->data.scalar.value, scalar->data.scalar.length};
}

bool reader_is_null(const yaml_node_t *node);

/* Returns NULL for a scalar that means what it says, or else what `node` is instead. */
const char *reader_check_scalar(const yaml_node_t *node);

void reader_write_place(const struct reader *reader, size_t line, struct buffer *out);

/* Starts an error, and returns it to be finished. */
struct buffer *reader_blame(const struct reader *reader, size_t line);

/* Reads the value of "users". Fails like `choices`. */
int reader_read_users(struct reader *reader, const yaml_node_t *node);
