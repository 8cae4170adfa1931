#include "server/store/worker.h"

#include <stdlib.h>

#include "common/crypto.h"
#include "server/client/replies.h"
#include "server/store/store.h"

#define MAX_WEIGHT (4 * MIB)
#define TICK_MS 50

static void send_message(void *context, uint64_t route_id, struct blob *message)
{
    struct store_worker *worker = context;
    store_from_session(worker->store, worker->clients->net.loop, route_id, message);
}

void store_worker_init(struct store_worker *worker, struct client_set *clients, struct store *store,
                       uint32_t index)
{
    struct loop *loop = clients->net.loop;
    struct session_options options = {.worker = index, .context = worker, .send = send_message};
    crypto_random(&options.id, sizeof(options.id));
    *worker = (struct store_worker){.clients = clients, .store = store};
    session_init(&worker->session, &options, loop_read_clock(loop));
    list_init(&worker->paused);
    uv_timer_init(&loop->uv, &worker->tick);
    store_add_worker(store, index, worker);
}

void store_worker_close(struct store_worker *worker)
{
    CHECK(session_is_idle(&worker->session));
    session_abort(&worker->session);
    buffer_fini(&worker->key_counts);
    free(worker->arguments.each);
    uv_close((uv_handle_t *)&worker->tick, NULL);
}

void store_worker_set_route(struct store_worker *worker, const struct route *route)
{
    session_set_route(&worker->session, route, loop_read_clock(worker->clients->net.loop));
}

bool store_worker_admit(struct store_worker *worker, struct client *client)
{
    return worker->weight < MAX_WEIGHT || client_pause(client, &worker->paused);
}

void store_worker_weigh(struct store_worker *worker, size_t *counted, size_t size)
{
    struct budget *budget = worker->clients->net.budget;
    /* The budget is shared between threads, and small commands are many. */
    if (size / KIB != *counted / KIB)
        budget_add(budget, (size / KIB - *counted / KIB) * KIB);
    worker->weight += size - *counted;
    *counted = size;
    if (worker->weight < MAX_WEIGHT)
        client_resume_all(&worker->paused);
}

void store_worker_describe(const struct client *client, struct wire_request *wire)
{
    const struct user *user = client->identity.user;
    replies_note_sent(client);
    wire->flags |= client->protocol == RESP3 ? REQUEST_RESP3 : 0;
    wire->flags |= connection_is_sending(&client->connection) ? 0 : REQUEST_UNREAD;
    if (user && user->has_whole[RIGHT_SCRIPT]) {
        wire->flags |= user->has_whole[RIGHT_ADMIN] ? REQUEST_ADMIN : 0;
        wire->flags |= user->has_whole[RIGHT_PUBLISH] ? REQUEST_ANY_CHANNEL : 0;
        wire->channel_globs = buffer_slice(&user->globs[RIGHT_PUBLISH]);
    }
    if (user && user->has_whole[RIGHT_QUEUE])
        return;
    wire->flags |= REQUEST_RESTRICTED;
    if (user)
        wire->globs = buffer_slice(&user->globs[RIGHT_QUEUE]);
}

void store_worker_count(struct store_worker *worker, struct job_counts counts)
{
    struct stats *stats = worker->clients->net.stats;
    stats_add(stats, STAT_JOBS_PUSHED, counts.pushed);
    stats_add(stats, STAT_JOBS_POPPED, counts.popped);
    stats_add(stats, STAT_REFUSED_QUEUE, counts.refused);
}

void store_worker_cut(struct client *client)
{
    if (connection_is_sending(&client->connection))
        client_log_cut(client, STAT_CUT_QUEUE,
                       "the queue node was lost, and may or may not have applied its command");
    connection_close(&client->connection);
}

void store_worker_advance(struct store_worker *worker)
{
    session_advance(&worker->session, worker->clients->net.loop->now_us);
    if (session_needs_ticks(&worker->session))
        loop_wake_in(&worker->tick, TICK_MS);
}
