/* The receiving end of a journal's stream: takes segments that may repeat, overlap or come early,
 * and gives back each message once, whole and in order. A zeroed assembler is at position 0. */
#pragma once

#include "cluster/journal.h"
#include "cluster/wire.h"

#define ASSEMBLER_MAX_EARLY 16

struct assembled {
    uint64_t start;
    uint64_t end;
    uint64_t tag;
    struct blob *body; /* the caller's to unref */
};

struct assembler {
    uint64_t position; /* everything before it has been taken in */
    uint64_t boundary; /* where the unfinished message begins */
    char header[JOURNAL_HEADER_SIZE];
    struct buffer body;

    struct early_segment {
        uint64_t position;
        struct blob *bytes;
    } early[ASSEMBLER_MAX_EARLY];
    size_t early_count;
};

void assembler_fini(struct assembler *assembler);

/* Takes bytes from the front of `segment`, and from segments kept earlier, until a message is
 * whole. Returns false when they have run out. */
bool assembler_next(struct assembler *assembler, struct wire_segment *segment,
                    struct assembled *message);

/* Keeps a copy of a segment that lies beyond `position`, if there is room. */
void assembler_keep(struct assembler *assembler, struct wire_segment segment);

/* Gives up on everything before `boundary`, where a message begins. */
void assembler_skip(struct assembler *assembler, uint64_t boundary);
