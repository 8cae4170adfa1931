/* The text that wins for each setting, and where it came from. The sources offer what they find, in
 * any order, and only the winners are then parsed. Every function that fails returns -EINVAL and
 * leaves one line in the error buffer. */
#pragma once

#include "server/settings/key.h"

#define CHOICES_MAX_FILE_SIZE (1024 * KIB)

#define CHOICES_NO_VALUE_IN_YAML \
    "it has no value; put quotes around one that starts with # or &, or is null or ~"

/* By rising rank. */
enum source {
    SOURCE_DEFAULT,
    SOURCE_FILE,
    SOURCE_VARIABLE,
    SOURCE_FLAG,
    SOURCE_COUNT,
};

struct offer {
    struct setting_key key;
    enum source source;
    struct slice origin; /* how a message starts: "--port", or "\"a.yaml\" line 3: port" */
    struct slice text;   /* an empty one is no offer, or for a secret an error */
};

struct choices {
    const struct setting_table *table;
    struct choice *items; /* one for each row */
    struct buffer *error;
};

void choices_init(struct choices *choices, const struct setting_table *table, struct buffer *error);
void choices_fini(struct choices *choices);

/* Copies the offer if nothing outranks it. Offers from one source add up to a list. Fails if it
 * gives any other setting two values, or a secret both directly and as a file. */
int choices_offer(struct choices *choices, struct offer offer);

/* Whether the user gave the setting called `name`. */
bool choices_has(const struct choices *choices, const char *name);

/* The winning text, which is empty if there is none. */
struct slice choices_text(const struct choices *choices, const char *name);

/* Reads a file into an empty buffer. Returns a negative errno, and writes no error. */
int choices_read_path(struct slice path, struct buffer *contents);

/* Reads the file whose path is the winning text into an empty buffer. */
int choices_read_file(struct choices *choices, const char *name, struct buffer *contents);

/* Parses the winners into the fields of `target`, which is the zeroed struct of the table. */
int choices_apply(struct choices *choices, void *target);

/* Starts an error with the place where the setting was given, and returns it to be finished. */
struct buffer *choices_blame(struct choices *choices, const char *name);
