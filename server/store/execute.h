/* Runs one request's commands, or as many as are fair to the other clients. Private to the server.
 */
#pragma once

#include "server/store/server_sessions.h"

/* Takes a request that is in no list. It is then answered and freed, blocked, or deferred. */
void execute_request(struct server *server, struct server_request *request);

/* Runs the blocked requests whose keys have gained something. */
void execute_woken(struct server *server);

/* Whether the turn has gathered so much that it should end. */
bool execute_should_commit(struct server *server);

/* Undoes the pops among a session's kept responses after one serial, as far as another. Returns how
 * many there were. */
size_t execute_return_jobs(struct server *server, uint64_t session, uint64_t after, uint64_t last);
