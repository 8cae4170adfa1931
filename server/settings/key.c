#include "server/settings/key.h"

#include <ctype.h>
#include <stdio.h>

#include "common/quote.h"
#include "server/settings/redis_names.h"

#define MAX_NAME_SIZE 64
#define MAX_TYPOS 2

struct match {
    struct setting_key key;
    size_t distance;
    char name[MAX_NAME_SIZE];
};

static int fold(char letter)
{
    return letter == '_' ? '-' : tolower((unsigned char)letter);
}

/* The number of letters to add, drop or change to turn `name` into `known`. */
static size_t edit_distance(struct slice name, struct slice known)
{
    size_t row[MAX_NAME_SIZE] = {0};
    for (size_t j = 0; j <= known.size; j++)
        row[j] = j;
    for (size_t i = 0; i < name.size; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 0; j < known.size; j++) {
            size_t changed = diagonal + (fold(name.data[i]) != known.data[j]);
            diagonal = row[j + 1];
            row[j + 1] = MIN(changed, MIN(row[j], diagonal) + 1);
        }
    }
    return row[known.size];
}

bool key_is(struct slice name, const char *known)
{
    return name.size == strlen(known) && edit_distance(name, slice_of(known)) == 0;
}

static void keep_if_closer(struct match *best, struct setting_key key, struct slice name)
{
    struct match match = {.key = key};
    snprintf(match.name, sizeof(match.name), "%s%s", key.setting->name,
             key.names_file ? SECRET_FILE_SUFFIX : "");
    match.distance = edit_distance(name, slice_of(match.name));
    if (match.distance < best->distance)
        *best = match;
}

static struct match find_nearest(const struct setting_table *table, struct slice name)
{
    struct match best = {.distance = SIZE_MAX};
    for (size_t i = 0; i < table->count && name.size < MAX_NAME_SIZE; i++) {
        keep_if_closer(&best, (struct setting_key){&table->rows[i], false}, name);
        if (table->rows[i].secret)
            keep_if_closer(&best, (struct setting_key){&table->rows[i], true}, name);
    }
    return best;
}

struct setting_key key_find(const struct setting_table *table, struct slice name)
{
    struct match match = find_nearest(table, name);
    return match.distance == 0 ? match.key : (struct setting_key){0};
}

/* Returns the nearest with fewer typos than `limit`, or NULL. */
static const struct redis_name *find_redis_name(struct slice name, size_t limit)
{
    const struct redis_name *best = NULL;
    for (size_t i = 0; i < redis_name_count && name.size < MAX_NAME_SIZE; i++) {
        size_t distance = edit_distance(name, slice_of(redis_names[i].name));
        if (distance < limit) {
            best = &redis_names[i];
            limit = distance;
        }
    }
    return best;
}

bool key_is_of_redis(struct slice name)
{
    return find_redis_name(name, 1) != NULL;
}

struct setting_key key_find_meant(const struct setting_table *table, struct slice name)
{
    const struct redis_name *redis = find_redis_name(name, 1);
    return key_find(table, redis && redis->ours ? slice_of(redis->ours) : name);
}

static void write_redis_name(const struct redis_name *redis, struct buffer *out)
{
    if (redis->ours)
        buffer_printf(out, "; for Redis's %s, use %s", redis->name, redis->ours);
    else
        buffer_printf(out, "; Redis's %s has no equivalent", redis->name);
    if (redis->note)
        buffer_printf(out, " (%s)", redis->note);
}

/* Those of whose name `name` is a part, as "secret" is of "cluster-secret". Returns their number.
 */
static size_t write_longer_names(const struct setting_table *table, struct slice name,
                                 struct buffer *out)
{
    size_t count = 0;
    for (size_t i = 0; i < table->count && name.size > MAX_TYPOS; i++) {
        struct slice known = slice_of(table->rows[i].name);
        for (; known.size >= name.size; slice_take(&known, 1)) {
            if (edit_distance(name, (struct slice){known.data, name.size}) == 0) {
                buffer_printf(out, "%s%s", count++ ? " or " : "; did you mean ",
                              table->rows[i].name);
                break;
            }
        }
    }
    return count;
}

void key_write_unknown(const struct setting_table *table, struct slice name, struct buffer *out)
{
    /* A slip such as "cluster-secret:abc" makes the value part of the name. */
    struct slice shown = {name.data, 0};
    while (shown.size < name.size && !strchr(":= \t", name.data[shown.size]))
        shown.size++;
    buffer_printf(out, "%s%s", quote(shown).text, shown.size < name.size ? "..." : "");

    struct match match = find_nearest(table, shown);
    /* Two changes turn a short name into almost any other. */
    size_t limit = MIN(match.distance, MIN(MAX_TYPOS, shown.size / 4) + 1);
    const struct redis_name *redis = find_redis_name(shown, limit);
    if (redis)
        write_redis_name(redis, out);
    else if (match.distance == 0)
        buffer_append(out, SLICE("; the name has run together with its value"));
    else if (match.distance <= MAX_TYPOS)
        buffer_printf(out, "; did you mean %s?", match.name);
    else if (write_longer_names(table, shown, out) > 0)
        buffer_append(out, SLICE("?"));
    else
        buffer_append(out, SLICE("; --help lists them all"));
}
