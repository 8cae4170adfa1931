#include "server/store/session_expiry.h"

#include "server/store/execute.h"
#include "server/store/kept_responses.h"

#define SWEEP_PERIOD_US (60 * SECOND_US)
/* How often the store notes that an open session is not silent. */
#define RENEWAL_US (SERVER_SESSION_LIFE_US / 8)

static bool return_jobs(struct server *server, uint64_t session)
{
    size_t count = execute_return_jobs(server, session, 0, UINT64_MAX);
    if (count > 0)
        log_warning(server->options.log,
                    "a node was lost as it answered %zu blocking pops; their jobs are put back, "
                    "and may run twice",
                    count);
    return count > 0;
}

/* For a session that is not open. A worker that awaits a response opens it as soon as it can reach
 * the server. So its node is absent, has ended, or was given up by the cluster, unless this node is
 * too new to have met it. */
static bool has_ended(const struct server *server, uint64_t known_alive_us)
{
    return server->absent_peers.count == 0 &&
           (known_alive_us >= server->started_us ||
            server->wall_us >= server->started_us + SWEEP_PERIOD_US);
}

static void sweep(struct server *server)
{
    struct records *records = server_begin(server)->records;
    for (uint64_t id = 0, wall_us; kept_session_next(records, &id, &wall_us);) {
        if (sessions_is_open(server, id)) {
            if (wall_us + RENEWAL_US < server->wall_us)
                kept_session_put(records, id, server->wall_us);
            continue;
        }
        bool is_old =
            server->has_swept && wall_us + RENEWAL_US + SERVER_SESSION_LIFE_US < server->wall_us;
        if (((is_old || has_ended(server, wall_us)) && return_jobs(server, id)) || is_old)
            kept_session_delete(records, id);
    }
}

void session_expiry_run(struct server *server)
{
    if (server->sweep_us == 0)
        server->sweep_us = server->wall_us + SERVER_REOPEN_US;
    if (server->wall_us < server->sweep_us)
        return;
    sweep(server);
    server->sweep_us = server->wall_us + SWEEP_PERIOD_US;
    server->has_swept = true;
}
