#include "cluster/resolver.h"

#include "common/memory.h"

#define REFRESH_MS 2000

struct peer {
    struct resolver *resolver;
    const struct address *name;
    uv_getaddrinfo_t lookup;
    bool is_busy;
    bool is_tried;
    bool is_failing;
    struct addrinfo *found;
};

struct resolver {
    struct log *log;
    struct cluster *cluster; /* NULL once closed */
    uv_timer_t timer;
    size_t count;
    struct peer peers[];
};

static struct address seed_at(const struct peer *peer, const struct addrinfo *found)
{
    struct address seed = address_from_socket(found->ai_addr);
    seed.port = peer->name->port;
    return seed;
}

static void publish_seeds(struct resolver *resolver)
{
    struct address seeds[CLUSTER_MAX_MEMBERS];
    size_t count = 0;
    bool complete = true;
    for (struct peer *peer = resolver->peers; peer < resolver->peers + resolver->count; peer++) {
        complete &= peer->is_tried;
        for (struct addrinfo *at = peer->found; at && count < COUNT_OF(seeds); at = at->ai_next)
            seeds[count++] = seed_at(peer, at);
    }
    cluster_set_seeds(resolver->cluster, seeds, count, complete);
}

static void on_lookup(uv_getaddrinfo_t *lookup, int status, struct addrinfo *found)
{
    struct peer *peer = CONTAINER_OF(lookup, struct peer, lookup);
    struct resolver *resolver = peer->resolver;
    uv_freeaddrinfo(peer->found);
    peer->found = found;
    peer->is_busy = false;
    peer->is_tried = true;
    if (!resolver->cluster)
        return;

    if (status < 0 && !peer->is_failing)
        log_warning(resolver->log, "cannot resolve peer %s, and will keep trying: %s",
                    peer->name->host, uv_strerror(status));
    peer->is_failing = status < 0;
    publish_seeds(resolver);
}

static void on_timer(uv_timer_t *timer)
{
    struct resolver *resolver = CONTAINER_OF(timer, struct resolver, timer);
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM};
    for (struct peer *peer = resolver->peers; peer < resolver->peers + resolver->count; peer++)
        if (!peer->is_busy)
            peer->is_busy = uv_getaddrinfo(timer->loop, &peer->lookup, on_lookup, peer->name->host,
                                           NULL, &hints) == 0;
}

struct resolver *resolver_new(uv_loop_t *loop, struct log *log, struct cluster *cluster,
                              const struct address *peers, size_t count)
{
    struct resolver *resolver =
        memory_new_zeroed(1, sizeof(*resolver) + count * sizeof(struct peer));
    resolver->log = log;
    resolver->cluster = cluster;
    resolver->count = count;
    for (size_t i = 0; i < count; i++)
        resolver->peers[i] = (struct peer){.resolver = resolver, .name = &peers[i]};
    publish_seeds(resolver);
    uv_timer_init(loop, &resolver->timer);
    uv_timer_start(&resolver->timer, on_timer, 0, REFRESH_MS);
    return resolver;
}

struct cluster_seed_status resolver_peer_status(const struct resolver *resolver, size_t index)
{
    const struct peer *peer = &resolver->peers[index];
    struct cluster_seed_status status = {.has_failed = peer->is_failing};
    for (const struct addrinfo *at = peer->found; at; at = at->ai_next) {
        struct address address = seed_at(peer, at);
        struct cluster_seed_status seed = cluster_seed_status(resolver->cluster, &address);
        if (seed.incarnation != 0)
            return seed;
        status.has_failed |= seed.has_failed;
        status.is_refusing |= seed.is_refusing;
    }
    return status;
}

void resolver_close(struct resolver *resolver)
{
    resolver->cluster = NULL;
    uv_close((uv_handle_t *)&resolver->timer, NULL);
    for (size_t i = 0; i < resolver->count; i++)
        if (resolver->peers[i].is_busy)
            uv_cancel((uv_req_t *)&resolver->peers[i].lookup);
}

void resolver_free(struct resolver *resolver)
{
    for (size_t i = 0; i < resolver->count; i++)
        uv_freeaddrinfo(resolver->peers[i].found);
    free(resolver);
}
