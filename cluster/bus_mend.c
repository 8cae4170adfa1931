#include "cluster/bus_mend.h"

#include <dlfcn.h>
#include <nng/nng.h>

#include "common/base.h"

/* Written once, before NNG has threads. */
static union {
    void *symbol;
    void (*call)(nng_stream *stream, nng_aio *aio);
} real_receive, real_send;

void bus_mend_nng(void)
{
    real_receive.symbol = dlsym(RTLD_NEXT, "nng_stream_recv");
    real_send.symbol = dlsym(RTLD_NEXT, "nng_stream_send");
    CHECK(real_receive.symbol && real_send.symbol);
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
    real_receive.call(stream, aio);
    fail_if_dropped(aio);
}

void nng_stream_send(nng_stream *stream, nng_aio *aio)
{
    real_send.call(stream, aio);
    fail_if_dropped(aio);
}
