/* Who may read what. Where there are passwords, the status page needs an admin's. Where there are
 * none, the danger is DNS rebinding: a foreign web page points a name of its own at our address,
 * and so becomes the same origin as we are. */
#pragma once

#include <pthread.h>

#include "server/admin/http.h"

struct node;

struct guard {
    const struct node *node;
    pthread_mutex_t hashing; /* slow hashes take one core at most */
};

void guard_init(struct guard *guard, const struct node *node);
void guard_fini(struct guard *guard);

/* Responds and returns false if the request is refused. For any thread. */
bool guard_admits(struct guard *guard, const struct http_request *request, bool needs_admin,
                  struct http_response *response);
