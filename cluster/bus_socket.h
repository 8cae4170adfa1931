/* NNG's sockets, set up the way the bus needs them, and their pipe events moved to the loop. */
#pragma once

#include <nng/nng.h>

#include "cluster/cluster.h"
#include "common/mailbox.h"
#include "common/map.h"

struct bus_event {
    struct task task;
    void *context;
    bool is_open; /* or else it has closed */
    nng_pipe pipe;
    nng_dialer dialer;      /* its id is not positive for a pipe to the inbox */
    struct address address; /* when it opens: our host if we dialed, else theirs */
};

/* Where events go. `on_event` gets the task of a bus_event, and frees the event. */
struct bus_watcher {
    struct mailbox mailbox;
    void *context;
    void (*on_event)(struct task *task);

    /* Also held around posting, since a race detector cannot see NNG's own locks. */
    pthread_mutex_t lock;
    struct map unspent; /* the ids of the dialers that have not had their one pipe yet */
};

void bus_watcher_init(struct bus_watcher *watcher, uv_loop_t *loop, void *context,
                      void (*on_event)(struct task *task));

/* After its sockets and its mailbox are closed, and the loop has ended. */
void bus_watcher_fini(struct bus_watcher *watcher);

nng_socket bus_socket_open_inbox(struct bus_watcher *watcher);
nng_socket bus_socket_open_sender(struct bus_watcher *watcher);

/* Both return an NNG error. A dialer works in the background, and gets one pipe at most. */
int bus_socket_listen(nng_socket socket, const struct address *address, bool has_tls);
int bus_socket_dial(struct bus_watcher *watcher, nng_socket socket, const struct address *address,
                    bool has_tls, nng_dialer *dialer);

void bus_socket_hang_up(struct bus_watcher *watcher, nng_dialer dialer);

/* NNG reports a background dial's failure only in its statistics, of which `stats` is a copy. */
bool bus_socket_dial_failed(nng_stat *stats, nng_dialer dialer, enum link_failure *failure);

/* It never waits for a peer. `aio` has no callback, and is the caller's to reuse: NNG's plain call
 * would make a new one each time, at the cost of a system call. */
void bus_socket_send(nng_socket socket, nng_aio *aio, struct slice frame);
