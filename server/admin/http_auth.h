/* Who may read what. Where there are passwords, the status page needs an admin's. Where there are
 * none, the danger is DNS rebinding: a foreign web page points a name of its own at our address,
 * and so becomes the same origin as we are. */
#pragma once

#include <pthread.h>

#include "common/loop.h"
#include "server/admin/http.h"
#include "server/auth/access.h"
#include "server/settings/settings.h"
#include "server/stats/stats.h"

struct http_auth {
    const struct settings *settings;
    struct access *access;
    struct log *log;
    pthread_mutex_t hashing; /* slow hashes take one core at most */

    /* Only a worker may write its counters, so refusals are passed to one. */
    struct loop *loop;
    struct stats *stats;
    struct task task;
    atomic_size_t uncounted;
};

/* `loop` and `stats` are those of one worker. */
void http_auth_init(struct http_auth *auth, const struct settings *settings, struct access *access,
                    struct log *log, struct loop *loop, struct stats *stats);
void http_auth_fini(struct http_auth *auth);

/* Responds and returns false if the request is refused. For any thread. */
bool http_auth_admits(struct http_auth *auth, const struct http_request *request, bool needs_admin,
                      struct http_response *response);
