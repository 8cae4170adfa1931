#include "server/reception.h"

#include <unistd.h>

#include "common/crypto.h"
#include "common/memory.h"
#include "server/node.h"

/* Each process counts from a random point below this, so that CLIENT KILL ID on the wrong node
 * finds nobody. As many ids again fit below 2^53, up to which JavaScript's numbers are exact. */
#define CLIENT_ID_STARTS (UINT64_C(1) << 52)

void reception_init(struct reception *reception, struct node *node)
{
    *reception = (struct reception){
        .node = node,
        .adopted = memory_new_zeroed(node->worker_count, sizeof(*reception->adopted))};
    crypto_random(&reception->last_client_id, sizeof(reception->last_client_id));
    reception->last_client_id %= CLIENT_ID_STARTS;
}

void reception_fini(struct reception *reception)
{
    free(reception->adopted);
}

static size_t least_loaded_worker(const struct node *node)
{
    size_t best = 0;
    uint64_t best_load = UINT64_MAX;
    for (size_t i = 0; i < node->worker_count; i++) {
        uint64_t load =
            node->reception.adopted[i] - stats_get(&node->stats.each[i], STAT_CONNECTIONS_CLOSED);
        if (load < best_load) {
            best = i;
            best_load = load;
        }
    }
    return best;
}

/* Returns why there is no room for another client, or NULL. */
static const char *find_shortage(const struct node *node)
{
    if (node_client_count(node) >= node->max_clients)
        return "max-clients is reached";
    if (!budget_has_room_for_names(&node->budget, 0, 0))
        return "clients and their names fill their share of max-client-memory";
    return NULL;
}

static void on_connection(struct listener *listener, int fd)
{
    struct node *node = listener->context;
    struct stats *stats = node_first_worker(node)->stats;
    SSL_CTX *tls_server =
        listener == &node->reception.tls_listener ? node->certificates.for_clients : NULL;
    const char *shortage = find_shortage(node);
    if (shortage) {
        struct slice refusal = SLICE("-ERR max number of clients reached\r\n");
        if (!tls_server)
            send(fd, refusal.data, refusal.size, 0);
        close(fd);
        stats_add(stats, STAT_REFUSED_CONNECTIONS, 1);
        log_warning(node->log, "refusing a client: %s, with %zu clients", shortage,
                    node_client_count(node));
        return;
    }
    size_t chosen = least_loaded_worker(node);
    node->reception.adopted[chosen]++;
    stats_add(stats, STAT_CONNECTIONS_ACCEPTED, 1);
    worker_adopt(&node->workers[chosen], fd, tls_server, ++node->reception.last_client_id);
}

static int open_port(struct node *node, struct listener *listener, uint16_t port)
{
    *listener =
        (struct listener){.on_connection = on_connection, .context = node, .log = node->log};
    return port ? listener_open(listener, &node_first_worker(node)->loop, &node->settings->bind,
                                port)
                : 0;
}

int reception_open(struct reception *reception)
{
    struct node *node = reception->node;
    int result = open_port(node, &reception->listener, node->settings->port);
    return result < 0 ? result
                      : open_port(node, &reception->tls_listener, node->settings->tls_port);
}

static void start_port(struct listener *listener, const char *kind)
{
    listener_start(listener);
    for (size_t i = 0; i < listener->count; i++)
        log_info(listener->log, "ready for %s on %s", kind,
                 address_format(&listener->sockets[i].address).text);
}

void reception_start(struct reception *reception)
{
    start_port(&reception->listener, "clients");
    start_port(&reception->tls_listener, "clients with TLS");
}

void reception_close(struct reception *reception)
{
    listener_close(&reception->listener);
    listener_close(&reception->tls_listener);
}
