/* Brings the settings of a running node up to date with those that it has read again. */
#pragma once

#include "server/settings/settings.h"

/* Each is a list for the log, without a terminator. */
struct settings_changes {
    struct buffer applied; /* with the new values, but for secrets */
    struct buffer ignored; /* the names of those that need a restart */
};

/* Moves the values that can change over to `running`. Afterwards `fresh` is fit only for
 * settings_fini(). Other threads may read the atomic fields meanwhile, and those that never change.
 */
void settings_update(struct settings *running, struct settings *fresh,
                     struct settings_changes *changes);
