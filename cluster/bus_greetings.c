#include "cluster/bus_greetings.h"

#include <pthread.h>
#include <sys/socket.h>

#define MAX_GREETINGS 256
#define PATIENCE_US (5 * SECOND_US)

struct greeting {
    int descriptor;
    uint64_t age_us;
    struct address remote;
};

/* Oldest first. NNG's calls have no place for a context. */
static struct greeting greetings[MAX_GREETINGS];
static size_t count;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void forget(size_t index)
{
    memmove(&greetings[index], &greetings[index + 1], (--count - index) * sizeof(*greetings));
}

/* NNG takes that for a hang-up, and closes it. */
static void end_oldest(void)
{
    shutdown(greetings[0].descriptor, SHUT_RDWR);
    forget(0);
}

/* A listener has no peer, and nor has a dialer at first. */
static bool find_peer(int descriptor, union socket_address *remote)
{
    return getpeername(descriptor, &remote->any, &(socklen_t){sizeof(*remote)}) == 0;
}

void bus_greetings_add(int descriptor)
{
    union socket_address remote = {0};
    if (!find_peer(descriptor, &remote))
        return;
    pthread_mutex_lock(&lock);
    if (count == MAX_GREETINGS)
        end_oldest();
    greetings[count++] = (struct greeting){descriptor, 0, address_from_socket(&remote.any)};
    pthread_mutex_unlock(&lock);
}

void bus_greetings_remove(int descriptor)
{
    pthread_mutex_lock(&lock);
    for (size_t i = count; i-- > 0;)
        if (greetings[i].descriptor == descriptor)
            forget(i);
    pthread_mutex_unlock(&lock);
}

void bus_greetings_finish(const struct address *remote)
{
    pthread_mutex_lock(&lock);
    for (size_t i = count; i-- > 0;)
        if (address_equal(&greetings[i].remote, remote))
            forget(i);
    pthread_mutex_unlock(&lock);
}

bool bus_greetings_are_past(int descriptor)
{
    bool is_waiting = false;
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < count; i++)
        is_waiting |= greetings[i].descriptor == descriptor;
    pthread_mutex_unlock(&lock);
    return !is_waiting && find_peer(descriptor, &(union socket_address){0});
}

void bus_greetings_tick(uint64_t elapsed_us)
{
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < count; i++)
        greetings[i].age_us += elapsed_us;
    while (count > 0 && greetings[0].age_us > PATIENCE_US)
        end_oldest();
    pthread_mutex_unlock(&lock);
}
