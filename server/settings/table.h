/* The one definition of every setting. */
#pragma once

#include "common/base.h"

/* Every secret can also be given as the path of a file, under its name with this ending. */
#define SECRET_FILE_SUFFIX "-file"

struct setting {
    const char *name; /* lower case, with hyphens */
    const struct value_type *type;
    size_t offset; /* of the field that holds the value */
    size_t width;
    const char *preset; /* the default, as a user would write it, or NULL */
    uint64_t least;     /* the range of a number, or of the length of a text or a list */
    uint64_t most;
    const char *const *words; /* an enum's names in its order, then NULL */
    bool secret;              /* never shown */
    bool reloads;             /* SIGHUP applies it; as a quantity, its field is atomic */
    const char *help;
};

struct setting_table {
    const struct setting *rows;
    size_t count;
};

/* Describes struct settings. */
extern const struct setting_table settings_table;

#define SETTING_FIELD(type, field) \
    .offset = offsetof(type, field), .width = sizeof(((type *)NULL)->field)
