/* The application's own messages to and from a member, and telling it who can be written to. */
#pragma once

#include "cluster/state.h"

/* Starts a correspondence under a new peer number. */
void letters_open(struct cluster *cluster, struct member *member);

/* Tells the application that it has ended. Free the mail afterwards. */
void letters_close(struct cluster *cluster, struct member *member);

void letters_on_note(struct cluster *cluster, struct member *member, struct wire_mail *mail);

/* Tells the application if the member has come or gone. */
void letters_announce(struct cluster *cluster, struct member *member);
