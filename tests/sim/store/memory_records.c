#include "tests/sim/store/memory_records.h"

#include <errno.h>

#include "common/memory.h"
#include "server/store/disk/store_space.h"

struct records {
    struct records_file *file;
    struct table table;
    struct store_space space;
    struct buffer position;
    struct buffer changes;
    uint64_t work;
    bool has_changed;
    bool has_redo; /* a lone store's commits since its last checkpoint */
    bool is_ahead;
    bool is_past_position;
    int error;
};

void records_file_erase(struct records_file *file)
{
    table_fini(&file->table);
    buffer_fini(&file->position);
}

void records_file_move(struct records_file *file, struct records_file *from)
{
    records_file_erase(file);
    file->table = from->table;
    file->position = from->position;
    from->table = (struct table){0};
    from->position = (struct buffer){0};
}

static void assign(struct buffer *buffer, struct slice bytes)
{
    buffer->size = 0;
    buffer_append(buffer, bytes);
}

static bool is_replicated(const struct records *records)
{
    return records->position.size > 0;
}

static void tell_position(const struct records *records, struct slice position)
{
    records->file->on_position(records->file->hazard.context, position, records->table.digest);
}

static void roll_back(struct records *records)
{
    table_assign(&records->table, &records->file->table);
    records->is_ahead = records->is_past_position = false;
    records->space.added_size = records->space.rewritten_size = 0;
}

int records_rewind(struct records *records)
{
    buffer_fini(&records->changes);
    roll_back(records);
    assign(&records->position, buffer_slice(&records->file->position));
    return 0;
}

int records_open(struct records **records, const struct records_options *options,
                 struct buffer *error UNUSED)
{
    *records = NEW(struct records);
    (*records)->file = CONTAINER_OF(options->directory, struct records_file, directory);
    return records_rewind(*records);
}

void records_close(struct records *records)
{
    if (!records)
        return;
    table_fini(&records->table);
    buffer_fini(&records->position);
    buffer_fini(&records->changes);
    free(records);
}

void records_fail(struct records *records, int error)
{
    if (records->error == 0)
        records->error = error;
}

void records_begin(struct records *records)
{
    records->has_changed = false;
    records->error = 0;
}

/* A lone store ends its process if it cannot know the outcome, so here it always can. */
static int write_file(struct records *records)
{
    struct records_file *file = records->file;
    enum fate fate = records->error == 0 ? hazard_decide(&file->hazard) : FATE_IS_VOID;
    if (fate == FATE_SUCCEEDS ||
        (fate == FATE_BREAKS_OFF && is_replicated(records) && dice_chance(&file->dice, 50))) {
        table_assign(&file->table, &records->table);
        assign(&file->position, records_position(records));
    }
    roll_back(records);
    records_fail(records, fate == FATE_SUCCEEDS ? 0 : -EIO);
    return records->error;
}

int records_commit(struct records *records)
{
    if (!records->has_changed)
        return records->error;
    if (!is_replicated(records)) {
        records->has_redo |= write_file(records) == 0;
        return records->error;
    }
    /* LMDB writes pages before its commit if there are many. */
    if (hazard_decide(&records->file->hazard) != FATE_SUCCEEDS) {
        records_fail(records, -EIO);
        table_fini(&records->table);
    }
    return records->error;
}

bool records_is_ahead(const struct records *records)
{
    return records->has_redo || records->is_ahead;
}

bool records_needs_checkpoint(const struct records *records)
{
    return records_is_ahead(records) && !records->is_past_position;
}

int records_checkpoint(struct records *records)
{
    if (!records_needs_checkpoint(records))
        return 0;
    records_begin(records);
    if (is_replicated(records))
        tell_position(records, records_position(records));
    records->has_redo &= write_file(records) < 0;
    return records->error;
}

bool records_seek(struct records *records, struct slice key, size_t prefix_size,
                  enum seek_direction direction, struct found_record *record)
{
    size_t place = table_seek(&records->table, key);
    struct change found = table_at(&records->table, place);
    if (direction == SEEK_BACKWARD && !(found.is_put && slice_equal(found.key, key)))
        found = table_at(&records->table, place - 1);
    records->work++;
    if (records->error != 0 || !found.is_put || found.key.size < prefix_size ||
        memcmp(found.key.data, key.data, prefix_size) != 0)
        return false;
    *record = (struct found_record){found.key, found.value};
    return true;
}

bool records_get(struct records *records, struct slice key, struct slice *value)
{
    struct found_record found;
    if (!records_seek(records, key, key.size, SEEK_FORWARD, &found) || found.key.size != key.size)
        return false;
    *value = found.value;
    return true;
}

static void make_change(struct records *records, struct change change, bool is_own)
{
    size_t size = records->changes.size;
    if (is_replicated(records) && is_own)
        change_encode(change, &records->changes);
    if (records->error != 0 || !table_apply(&records->table, change)) {
        records->changes.size = size;
        return;
    }
    records->has_changed = true;
    records->work++;
    if (is_replicated(records))
        records->is_ahead = records->is_past_position = true;
}

/* The simulation runs no script. */
void records_set_undo(struct records *records UNUSED, struct buffer *undo)
{
    CHECK(!undo);
}

void records_put(struct records *records, struct slice key, struct slice value)
{
    CHECK(value.size <= STORE_MAX_VALUE_SIZE);
    make_change(records, (struct change){true, key, value}, true);
}

void records_delete(struct records *records, struct slice key)
{
    make_change(records, (struct change){false, key, SLICE("")}, true);
}

struct slice records_position(const struct records *records)
{
    return buffer_slice(&records->position);
}

void records_set_position(struct records *records, struct slice position)
{
    CHECK(!records->has_redo);
    /* A founder sets its first position before it has made the records for it. */
    if (is_replicated(records))
        tell_position(records, position);
    if (!records->is_ahead && slice_equal(position, records_position(records)))
        return;
    assign(&records->position, position);
    records->is_ahead = true;
    records->is_past_position = false;
}

struct buffer *records_changes(struct records *records)
{
    return &records->changes;
}

int records_apply(struct records *records, struct buffer *unfinished, struct slice changes)
{
    struct buffer joined = *unfinished;
    buffer_append(&joined, changes);
    changes = buffer_slice(&joined);
    records_begin(records);
    for (struct change change; change_next(&changes, &change);)
        make_change(records, change, false);
    if (is_replicated(records))
        records->is_ahead = records->is_past_position = true;
    *unfinished = (struct buffer){0};
    buffer_append(unfinished, changes);
    buffer_fini(&joined);
    return records_commit(records);
}

void records_export(struct records *records, struct buffer *cursor, size_t enough,
                    struct buffer *out)
{
    encode_u8(cursor, 0);
    size_t place = table_seek(&records->table, buffer_slice(cursor));
    for (; out->size < enough; place++) {
        struct change found = table_at(&records->table, place);
        assign(cursor, found.key);
        if (!found.is_put)
            return;
        change_encode(found, out);
    }
}

uint64_t records_work(const struct records *records)
{
    return records->work;
}

bool records_are_removed(const struct records *records UNUSED)
{
    return false;
}

struct store_space *records_space(struct records *records)
{
    return &records->space;
}

size_t store_space_capacity(const struct store_space *space UNUSED)
{
    return GIB;
}

int store_space_check_add(struct store_space *space UNUSED, size_t size UNUSED)
{
    return 0;
}

int store_space_check_exceed(struct store_space *space UNUSED, size_t size UNUSED)
{
    return 0;
}

int store_space_check_rewrite(struct store_space *space UNUSED, size_t size UNUSED)
{
    return 0;
}

int store_space_check_borrow(struct store_space *space UNUSED, size_t size UNUSED)
{
    return 0;
}

bool store_space_is_tight(struct store_space *space UNUSED)
{
    return false;
}

bool store_space_is_ample(struct store_space *space UNUSED)
{
    return true;
}
