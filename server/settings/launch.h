/* The flags and variables that the process was started with, copied so that the originals, which a
 * process listing shows, can be wiped of secrets. */
#pragma once

#include "server/settings/settings.h"

struct launch {
    char **argv;
    char **environment;
    size_t memory_share; /* see settings_load() */
};

/* Both lists are main()'s, and are changed. */
void launch_init(struct launch *launch, char **argv, char **environment, size_t memory_share);
void launch_fini(struct launch *launch);

/* settings_load(), with whatever the files hold now. */
int launch_load(const struct launch *launch, struct settings *settings,
                enum settings_action *action, struct buffer *error);
