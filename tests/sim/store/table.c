#include "tests/sim/store/table.h"

#include <xxhash.h>

#include "common/memory.h"

struct row {
    size_t references;
    uint64_t digest;
    struct change is;
    char bytes[];
};

static struct row *row_new(struct change change)
{
    size_t size = change.key.size + change.value.size;
    struct row *row = memory_new(sizeof(*row) + size);
    char *value = slice_copy(row->bytes, change.key);
    slice_copy(value, change.value);
    row->references = 1;
    row->digest = XXH3_64bits(row->bytes, size);
    row->is = (struct change){true, {row->bytes, change.key.size}, {value, change.value.size}};
    return row;
}

static void row_unref(struct row *row)
{
    if (--row->references == 0)
        free(row);
}

void table_fini(struct table *table)
{
    for (size_t i = 0; i < table->count; i++)
        row_unref(table->rows[i]);
    free(table->rows);
    *table = (struct table){0};
}

void table_assign(struct table *table, const struct table *from)
{
    table_fini(table);
    table->rows = memory_grow(NULL, &table->capacity, from->count + 1, sizeof(*table->rows));
    for (; table->count < from->count; table->count++)
        (table->rows[table->count] = from->rows[table->count])->references++;
    table->digest = from->digest;
}

static bool is_below(struct slice a, struct slice b)
{
    int order = memcmp(a.data, b.data, MIN(a.size, b.size));
    return order != 0 ? order < 0 : a.size < b.size;
}

size_t table_seek(const struct table *table, struct slice key)
{
    size_t low = 0;
    for (size_t high = table->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (is_below(table->rows[middle]->is.key, key))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct change table_at(const struct table *table, size_t place)
{
    return place < table->count ? table->rows[place]->is
                                : (struct change){false, SLICE(""), SLICE("")};
}

static void remove_row(struct table *table, size_t place)
{
    struct row **at = &table->rows[place];
    table->digest -= (*at)->digest;
    row_unref(*at);
    memmove(at, at + 1, (--table->count - place) * sizeof(*at));
}

static void insert_row(struct table *table, size_t place, struct row *row)
{
    table->rows = memory_grow(table->rows, &table->capacity, table->count + 1, sizeof(row));
    struct row **at = &table->rows[place];
    memmove(at + 1, at, (table->count++ - place) * sizeof(*at));
    *at = row;
    table->digest += row->digest;
}

bool table_apply(struct table *table, struct change change)
{
    size_t place = table_seek(table, change.key);
    bool exists = place < table->count && slice_equal(table_at(table, place).key, change.key);
    /* First, since the change may point into the row that it replaces. */
    struct row *row = change.is_put ? row_new(change) : NULL;
    if (exists)
        remove_row(table, place);
    if (row)
        insert_row(table, place, row);
    return exists || change.is_put;
}
