#include "server/node/acceptor.h"

#include <unistd.h>

#include "common/crypto.h"
#include "common/memory.h"
#include "server/node/node.h"

/* Each process counts from a random point below this, so that CLIENT KILL ID on the wrong node
 * finds nobody. As many ids again fit below 2^53, up to which JavaScript's numbers are exact. */
#define CLIENT_ID_STARTS (UINT64_C(1) << 52)

void acceptor_init(struct acceptor *acceptor, struct node *node)
{
    *acceptor = (struct acceptor){
        .node = node, .adopted = memory_new_zeroed(node->worker_count, sizeof(*acceptor->adopted))};
    crypto_random(&acceptor->last_client_id, sizeof(acceptor->last_client_id));
    acceptor->last_client_id %= CLIENT_ID_STARTS;
}

void acceptor_fini(struct acceptor *acceptor)
{
    free(acceptor->adopted);
}

/* Of equals the last, since the first has the bus as well. */
static size_t least_loaded_worker(const struct node *node)
{
    size_t best = 0;
    uint64_t best_load = UINT64_MAX;
    for (size_t i = 0; i < node->worker_count; i++) {
        uint64_t load =
            node->acceptor.adopted[i] - stats_get(&node->stats.each[i], STAT_CONNECTIONS_CLOSED);
        if (load <= best_load) {
            best = i;
            best_load = load;
        }
    }
    return best;
}

/* Returns why there is no room for another client, or NULL. */
static const char *find_shortage(const struct node *node)
{
    if (stats_client_count(&node->stats) >= node->info.max_clients)
        return "max-clients is reached";
    if (!budget_has_room_for_names(&node->budget, 0, 0))
        return "clients and their names fill their share of max-client-memory";
    return NULL;
}

static void on_connection(struct listener *listener, int fd)
{
    struct node *node = listener->context;
    struct stats *stats = &node->stats.each[0];
    SSL_CTX *tls_context =
        listener == &node->acceptor.tls_listener ? node->certificates.for_clients : NULL;
    const char *shortage = find_shortage(node);
    if (shortage) {
        struct slice refusal = SLICE("-ERR max number of clients reached\r\n");
        if (!tls_context)
            send(fd, refusal.data, refusal.size, 0);
        close(fd);
        stats_add(stats, STAT_REFUSED_CONNECTIONS, 1);
        log_warning(node->log, "refusing a client: %s, with %zu clients", shortage,
                    stats_client_count(&node->stats));
        return;
    }
    size_t chosen = least_loaded_worker(node);
    node->acceptor.adopted[chosen]++;
    stats_add(stats, STAT_CONNECTIONS_ACCEPTED, 1);
    worker_adopt(&node->workers[chosen], fd, tls_context, ++node->acceptor.last_client_id);
}

static int open_port(struct node *node, struct listener *listener, uint16_t port)
{
    *listener =
        (struct listener){.on_connection = on_connection, .context = node, .log = node->log};
    return port ? listener_open(listener, &node_first_worker(node)->loop.uv, &node->settings->bind,
                                port)
                : 0;
}

int acceptor_open(struct acceptor *acceptor)
{
    struct node *node = acceptor->node;
    int result = open_port(node, &acceptor->listener, node->settings->port);
    return result < 0 ? result : open_port(node, &acceptor->tls_listener, node->settings->tls_port);
}

static void start_port(struct listener *listener, const char *kind)
{
    listener_start(listener);
    for (size_t i = 0; i < listener->count; i++)
        log_info(listener->log, "ready for %s on %s", kind,
                 address_format(&listener->sockets[i].address).text);
}

void acceptor_start(struct acceptor *acceptor)
{
    start_port(&acceptor->listener, "clients");
    start_port(&acceptor->tls_listener, "clients with TLS");
}

void acceptor_close(struct acceptor *acceptor)
{
    listener_close(&acceptor->listener);
    listener_close(&acceptor->tls_listener);
}
