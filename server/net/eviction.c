#include "server/net/eviction.h"

void eviction_init(struct eviction *eviction)
{
    *eviction = (struct eviction){0};
    list_init(&eviction->nets);
}

void eviction_add(struct eviction *eviction, struct net *net)
{
    list_append(&eviction->nets, &net->eviction_link);
}

static struct net *net_of(struct list *link)
{
    return CONTAINER_OF(link, struct net, eviction_link);
}

static void go_to(struct eviction *eviction, struct net *next, void (*run)(struct task *task))
{
    struct net *from = eviction->at;
    eviction->at = next;
    loop_post(from->loop, next->loop, &eviction->task, run);
}

/* If that was not enough, the end of this worker's turn starts another round. */
static void on_evict(struct task *task)
{
    struct eviction *eviction = CONTAINER_OF(task, struct eviction, task);
    net_evict(eviction->at, eviction->largest);
    atomic_store(&eviction->is_busy, false);
}

static void on_measure(struct task *task)
{
    struct eviction *eviction = CONTAINER_OF(task, struct eviction, task);
    struct net *net = eviction->at;
    size_t largest = net_write_all_and_measure(net);
    if (largest >= eviction->largest) {
        eviction->largest = largest;
        eviction->holder = net;
    }
    if (net->eviction_link.next != &eviction->nets)
        go_to(eviction, net_of(net->eviction_link.next), on_measure);
    else
        go_to(eviction, eviction->holder, on_evict);
}

void eviction_start(struct eviction *eviction, struct net *from)
{
    if (atomic_exchange(&eviction->is_busy, true))
        return;
    eviction->at = from;
    eviction->largest = 0;
    go_to(eviction, net_of(eviction->nets.next), on_measure);
}
