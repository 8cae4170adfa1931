/* Every group's commands, indexed by name. Any threads may share a table. */
#pragma once

#include "common/map.h"
#include "common/slice.h"

struct command;

struct command_table {
    const struct command **rows; /* subcommands too */
    size_t count;
    struct map by_name;
    struct map indexes; /* by a row's address */
};

void command_table_init(struct command_table *table);
void command_table_fini(struct command_table *table);

/* Finds a subcommand of `parent`, or with NULL a command that is none, in any letter case. */
const struct command *command_table_find(const struct command_table *table,
                                         const struct command *parent, struct slice name);

/* The row that those arguments name, be it a subcommand's. */
const struct command *command_table_resolve(const struct command_table *table,
                                            const struct slice *arguments, size_t count);

/* Its place in `rows`. */
size_t command_table_index(const struct command_table *table, const struct command *command);

/* The subcommands are the rows that follow `parent`. */
size_t command_count_subs(const struct command *parent);

/* The name without its parent's. */
const char *command_own_name(const struct command *command);

struct command_name {
    char text[32];
};

/* A name from the table as it is written in help: "PUBSUB". */
struct command_name command_capitals(const char *name);
