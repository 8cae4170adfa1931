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

/* Runs a command from message_put_undo() for nobody. */
void execute_undo(struct server *server, struct slice command);
