#include "server/commands/table.h"

#include <ctype.h>

#include "common/memory.h"
#include "server/commands/command.h"

static const struct command *const groups[] = {
    publish_commands,        subscribe_commands,   transaction_commands, watch_commands,
    connection_commands,     auth_commands,        client_commands,      info_commands,
    server_commands,         slowlog_commands,     catalog_commands,     keys_commands,
    expiry_commands,         lists_commands,       list_ranges_commands, strings_commands,
    bitfield_commands,       hashes_commands,      sets_commands,        sorted_sets_commands,
    sorted_ranges_commands,  streams_commands,     stream_read_commands, stream_groups_commands,
    stream_pending_commands, stream_info_commands, scripts_commands,
};

struct entry {
    const struct command *parent;
    const struct command *command;
    const char *own_name;
};

/* The table is ours and never changes, so the hash needs no key. */
static uint64_t hash_of(const struct command *parent, struct slice name)
{
    uint64_t hash = (uintptr_t)parent;
    for (size_t i = 0; i < MIN(name.size, sizeof(struct command_name)); i++)
        hash = 31 * hash + (uint8_t)(name.data[i] | 0x20);
    return hash_number(hash);
}

static void add(struct command_table *table, const struct command *parent,
                const struct command *command)
{
    struct entry *entry = memory_new(sizeof(*entry));
    *entry = (struct entry){parent, command, command_own_name(command)};
    CHECK(!command_table_find(table, parent, slice_of(entry->own_name)));
    map_add(&table->by_name, hash_of(parent, slice_of(entry->own_name)),
            (union map_value){.pointer = entry});
    map_add(&table->indexes, hash_number((uintptr_t)command),
            (union map_value){.number = table->count});
    table->rows = memory_resize(table->rows, table->count + 1, sizeof(void *));
    table->rows[table->count++] = command;
}

void command_table_init(struct command_table *table)
{
    *table = (struct command_table){0};
    for (size_t i = 0; i < COUNT_OF(groups); i++) {
        for (const struct command *row = groups[i]; row->name; row += 1 + command_count_subs(row)) {
            add(table, NULL, row);
            for (size_t sub = 1; sub <= command_count_subs(row); sub++)
                add(table, row, row + sub);
        }
    }
}

void command_table_fini(struct command_table *table)
{
    const struct map *map = &table->by_name;
    for (struct map_slot *slot = map_walk(map, NULL); slot; slot = map_walk(map, slot))
        free(slot->value.pointer);
    map_fini(&table->by_name);
    map_fini(&table->indexes);
    free(table->rows);
}

const struct command *command_table_find(const struct command_table *table,
                                         const struct command *parent, struct slice name)
{
    for (struct map_slot *slot = map_first(&table->by_name, hash_of(parent, name)); slot;
         slot = map_next(&table->by_name, slot)) {
        const struct entry *entry = slot->value.pointer;
        if (entry->parent == parent && slice_is_word(name, entry->own_name))
            return entry->command;
    }
    return NULL;
}

const struct command *command_table_resolve(const struct command_table *table,
                                            const struct slice *arguments, size_t count)
{
    const struct command *command = command_table_find(table, NULL, arguments[0]);
    return command && command->flags & COMMAND_PARENT && count > 1
               ? command_table_find(table, command, arguments[1])
               : command;
}

size_t command_table_index(const struct command_table *table, const struct command *command)
{
    struct map_slot *slot = map_first(&table->indexes, hash_number((uintptr_t)command));
    while (table->rows[slot->value.number] != command)
        slot = map_next(&table->indexes, slot);
    return slot->value.number;
}

size_t command_count_subs(const struct command *parent)
{
    size_t count = 0;
    while (parent->flags & COMMAND_PARENT && parent[count + 1].name &&
           strchr(parent[count + 1].name, '|'))
        count++;
    return count;
}

const char *command_own_name(const struct command *command)
{
    const char *bar = strchr(command->name, '|');
    return bar ? bar + 1 : command->name;
}

struct command_name command_capitals(const char *name)
{
    struct command_name capitals = {0};
    for (size_t i = 0; name[i] && i < sizeof(capitals.text) - 1; i++)
        capitals.text[i] = (char)toupper(name[i]);
    return capitals;
}
