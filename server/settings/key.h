/* Finds a setting by a name that a user wrote, in any letter case and with '_' for '-'. */
#pragma once

#include "common/buffer.h"
#include "server/settings/table.h"

struct setting_key {
    const struct setting *setting; /* NULL if the name is unknown */
    bool names_file;               /* the name is a secret's, with SECRET_FILE_SUFFIX */
};

struct setting_key key_find(const struct setting_table *table, struct slice name);

/* Likewise, by its name in redis.conf too. */
struct setting_key key_find_meant(const struct setting_table *table, struct slice name);

/* Whether redis.conf has a setting of that name, and we do not. */
bool key_is_of_redis(struct slice name);

/* Whether `name` is a way to write `known`. */
bool key_is(struct slice name, const char *known);

/* Writes `name` in quotes, and the setting that may be meant: one whose name, here or in
 * redis.conf, is close to it. */
void key_write_unknown(const struct setting_table *table, struct slice name, struct buffer *out);
