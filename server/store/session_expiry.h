/* Forgets the sessions of workers that have ended, and returns the jobs that they never handed to
 * their clients. Private to the server. */
#pragma once

#include "server/store/server.h"

/* Call it in each turn of an epoch. */
void session_expiry_run(struct server *server);
