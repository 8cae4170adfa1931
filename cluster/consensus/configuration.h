/* Which copies a replicated store has, and how far one of them has got. The encodings are stored
 * and cross the bus. */
#pragma once

#include "common/codec.h"
#include "common/names.h"

/* While every name is being replaced. */
#define CONFIGURATION_MAX_COPIES (2 * NAMES_MAX_COUNT)

struct configuration {
    uint64_t index; /* of the entry that made it */
    size_t count;
    struct copy {
        uint64_t id; /* Raft's: random, and for as long as the copy keeps its log */
        bool is_voter;
        char name[NAMES_MAX_NAME_SIZE + 1];
    } copies[CONFIGURATION_MAX_COPIES];
};

/* What a state machine holds: the entries up to `index`. */
struct log_position {
    uint64_t group; /* random at the founding; zero if it is not replicated */
    uint64_t index;
    uint64_t term;
    struct configuration configuration;
};

/* Each returns NULL if there is none. */
const struct copy *configuration_find(const struct configuration *configuration, uint64_t id);
const struct copy *configuration_find_name(const struct configuration *configuration,
                                           const char *name);

bool configuration_has_voter(const struct configuration *configuration, uint64_t id);
size_t configuration_count_voters(const struct configuration *configuration);

/* Returns false if it is full, or has that id or name. */
bool configuration_add(struct configuration *configuration, uint64_t id, struct slice name,
                       bool is_voter);
void configuration_remove(struct configuration *configuration, size_t place);

void configuration_encode(const struct configuration *configuration, struct buffer *out);
void configuration_decode(struct configuration *configuration, struct decoder *in);

void log_position_encode(const struct log_position *position, struct buffer *out);

/* Returns false, and leaves it zeroed, unless `bytes` are a position. */
bool log_position_decode(struct log_position *position, struct slice bytes);
