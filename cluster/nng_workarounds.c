#include "cluster/nng_workarounds.h"

#include <dlfcn.h>
#include <nng/nng.h>
#include <pthread.h>

#include "common/base.h"

/* Written once, before NNG has threads. */
static union {
    void *symbol;
    void (*transfer)(nng_stream *stream, nng_aio *aio);
    void (*dial)(nng_stream_dialer *dialer, nng_aio *aio);
} real_receive, real_send, real_dial;
static pthread_t dialing_thread;

void nng_workarounds_init(void)
{
    real_receive.symbol = dlsym(RTLD_NEXT, "nng_stream_recv");
    real_send.symbol = dlsym(RTLD_NEXT, "nng_stream_send");
    real_dial.symbol = dlsym(RTLD_NEXT, "nng_stream_dialer_dial");
    CHECK(real_receive.symbol && real_send.symbol && real_dial.symbol);
    dialing_thread = pthread_self();
}

/* The caller holds the lock that the operation's callback takes, so the operation is still there.
 * One that was under way and is then closed ends with NNG_ECLOSED, not with this. */
static void fail_if_dropped(nng_aio *aio)
{
    if (nng_aio_result(aio) == NNG_ECANCELED)
        nng_aio_finish(aio, NNG_ECLOSED);
}

void nng_stream_recv(nng_stream *stream, nng_aio *aio)
{
    real_receive.transfer(stream, aio);
    fail_if_dropped(aio);
}

void nng_stream_send(nng_stream *stream, nng_aio *aio)
{
    real_send.transfer(stream, aio);
    fail_if_dropped(aio);
}

/* A dialer's first attempt is made inside nng_dialer_start(), and redials on NNG's threads. */
void nng_stream_dialer_dial(nng_stream_dialer *dialer, nng_aio *aio)
{
    if (pthread_equal(pthread_self(), dialing_thread))
        real_dial.dial(dialer, aio);
    else if (nng_aio_begin(aio))
        nng_aio_finish(aio, NNG_ECLOSED);
}
