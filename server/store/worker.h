/* Connects one worker's session to its loop, and bounds what its clients have under way. */
#pragma once

#include "server/client/client.h"
#include "server/store/session.h"

#define STORE_WORKER_GIVEN_UP "LOADING the store was not available; nothing was applied"

struct store;

struct store_worker {
    struct client_set *clients;
    struct store *store;
    struct session session;
    size_t weight;      /* bytes of commands that are on their way */
    struct list paused; /* clients that wait for that to fall */
    uv_timer_t tick;
    struct buffer key_counts;       /* as INFO last gave them */
    struct argument_list arguments; /* scratch space */
};

/* `index` is the worker's. */
void store_worker_init(struct store_worker *worker, struct client_set *clients, struct store *store,
                       uint32_t index);

/* Its session must be idle. The memory is in use until the loop has ended. */
void store_worker_close(struct store_worker *worker);

void store_worker_set_route(struct store_worker *worker, const struct route *route);

/* Returns true if the client may add a command now. If not, it is resumed when it may. */
bool store_worker_admit(struct store_worker *worker, struct client *client);

/* Changes a request's weight, which its owner keeps in `counted`, to `size`. */
void store_worker_weigh(struct store_worker *worker, size_t *counted, size_t size);

/* For a request that is about to be sent, and runs as this client: fills in its flags and globs. */
void store_worker_describe(const struct client *client, struct wire_request *wire);

void store_worker_count(struct store_worker *worker, struct job_counts counts);

/* Closes a client whose command has been sent, and has no known outcome. */
void store_worker_cut(struct client *client);

/* Whether the client's command must not be applied any more, unless that can happen at once. Its
 * sender has given up, and may have sent it again elsewhere. */
static inline bool store_worker_has_given_up(const struct client *client)
{
    return client->connection.has_hung_up || !connection_is_sending(&client->connection);
}

/* Call it at the end of each turn. */
void store_worker_advance(struct store_worker *worker);
