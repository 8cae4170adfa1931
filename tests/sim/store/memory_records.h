/* Takes the place of records.c and store_space.c, without LMDB and with room for everything. Of a
 * replicated store, only what a checkpoint has written outlasts records_close(). */
#pragma once

#include "server/store/disk/records.h"
#include "tests/sim/store/dice.h"
#include "tests/sim/store/hazard.h"
#include "tests/sim/store/table.h"

struct records_file {
    char directory[1]; /* for records_open(), which finds the file by this address */
    struct table table;
    struct buffer position;

    struct hazard hazard;
    struct dice dice;
    /* Told what the records are at each position, with the hazard's context. */
    void (*on_position)(void *context, struct slice position, uint64_t digest);
};

/* Frees the contents, and leaves it empty and usable. */
void records_file_erase(struct records_file *file);

/* Gives the contents of `from` to `file`, and leaves `from` empty. */
void records_file_move(struct records_file *file, struct records_file *from);
