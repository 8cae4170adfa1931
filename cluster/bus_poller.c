#include "cluster/bus_poller.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <nng/nng.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "cluster/bus_greetings.h"
#include "cluster/bus_tasks.h"
#include "common/memory.h"

#define EVENTS_PER_RUN 64

struct watch;
typedef void watch_callback(struct watch *watch, unsigned events, void *context);

/* NNG asks for each event once, and nearly always asks again straight away. So the kernel goes on
 * watching, and is told otherwise only when it reports what nobody wants. */
struct watch {
    int descriptor;
    unsigned wanted;
    unsigned registered;
    bool is_closed;
    bool is_established; /* only for bus_poller_run() */
    watch_callback *callback;
    void *context;
};

int __wrap_nni_posix_pollq_sysinit(void);
int __wrap_nni_posix_pfd_init(struct watch **watch, int descriptor);
void __wrap_nni_posix_pfd_set_cb(struct watch *watch, watch_callback *callback, void *context);
int __wrap_nni_posix_pfd_fd(struct watch *watch);
int __wrap_nni_posix_pfd_arm(struct watch *watch, unsigned events);
void __wrap_nni_posix_pfd_close(struct watch *watch);
void __wrap_nni_posix_pfd_fini(struct watch *watch);

/* NNG's interface has no place for a context. */
static struct {
    int epoll;
    pthread_mutex_t lock;    /* for the fields of all watches */
    pthread_mutex_t running; /* held while a run may still point to a watch */
} poller = {-1, PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};

int __wrap_nni_posix_pollq_sysinit(void)
{
    poller.epoll = epoll_create1(EPOLL_CLOEXEC);
    return poller.epoll < 0 ? NNG_ENOFILES : 0;
}

int bus_poller_descriptor(void)
{
    return poller.epoll;
}

int __wrap_nni_posix_pfd_init(struct watch **watch, int descriptor)
{
    fcntl(descriptor, F_SETFD, FD_CLOEXEC);
    fcntl(descriptor, F_SETFL, O_NONBLOCK);
    *watch = NEW(struct watch);
    (*watch)->descriptor = descriptor;
    bus_greetings_add(descriptor);
    return 0;
}

void __wrap_nni_posix_pfd_set_cb(struct watch *watch, watch_callback *callback, void *context)
{
    pthread_mutex_lock(&poller.lock);
    watch->callback = callback;
    watch->context = context;
    pthread_mutex_unlock(&poller.lock);
}

int __wrap_nni_posix_pfd_fd(struct watch *watch)
{
    return watch->descriptor;
}

/* A descriptor with no events is taken out, or it would still report a hang-up. */
static int register_wanted(struct watch *watch)
{
    if (watch->wanted == watch->registered)
        return 0;
    int change = !watch->registered ? EPOLL_CTL_ADD : watch->wanted ? EPOLL_CTL_MOD : EPOLL_CTL_DEL;
    if (epoll_ctl(poller.epoll, change, watch->descriptor,
                  &(struct epoll_event){watch->wanted, {watch}}) < 0)
        return NNG_ENOMEM;
    watch->registered = watch->wanted;
    return 0;
}

int __wrap_nni_posix_pfd_arm(struct watch *watch, unsigned events)
{
    pthread_mutex_lock(&poller.lock);
    if (!watch->is_closed)
        watch->wanted |= events;
    int error = watch->wanted & ~watch->registered ? register_wanted(watch) : 0;
    pthread_mutex_unlock(&poller.lock);
    return error;
}

void __wrap_nni_posix_pfd_close(struct watch *watch)
{
    pthread_mutex_lock(&poller.lock);
    if (!watch->is_closed)
        shutdown(watch->descriptor, SHUT_RDWR);
    watch->is_closed = true;
    watch->wanted = 0;
    register_wanted(watch);
    pthread_mutex_unlock(&poller.lock);
}

void __wrap_nni_posix_pfd_fini(struct watch *watch)
{
    __wrap_nni_posix_pfd_close(watch);
    bus_greetings_remove(watch->descriptor);
    pthread_mutex_lock(&poller.running);
    close(watch->descriptor);
    free(watch);
    pthread_mutex_unlock(&poller.running);
}

static void report(struct watch *watch, unsigned ready)
{
    pthread_mutex_lock(&poller.lock);
    struct watch before = *watch;
    /* After a hang-up, NNG learns of it by trying what it was waiting to do. */
    unsigned events = watch->wanted & (ready & (EPOLLERR | EPOLLHUP) ? ~0U : ready);
    if (!events)
        register_wanted(watch);
    watch->wanted &= ~events;
    pthread_mutex_unlock(&poller.lock);
    /* Each connection carries frames one way only, so TCP would answer every read with a packet. */
    if (events & EPOLLIN)
        setsockopt(watch->descriptor, IPPROTO_TCP, TCP_QUICKACK, &(int){0}, sizeof(int));
    if (!events)
        return;
    /* A stranger's TLS handshakes must not hold up the loop, so they go to NNG's threads. */
    watch->is_established = watch->is_established || bus_greetings_are_past(watch->descriptor);
    struct bus_tasks *tasks = bus_tasks_swap(NULL);
    if (watch->is_established)
        bus_tasks_swap(tasks);
    before.callback(watch, events | (ready & EPOLLERR), before.context);
    bus_tasks_swap(tasks);
}

void bus_poller_run(void)
{
    struct epoll_event events[EVENTS_PER_RUN];
    pthread_mutex_lock(&poller.running);
    int count = epoll_wait(poller.epoll, events, EVENTS_PER_RUN, 0);
    for (int i = 0; i < count; i++)
        report(events[i].data.ptr, events[i].events);
    pthread_mutex_unlock(&poller.running);
}
