#include "cluster/nng_workarounds.h"

#include <nng/nng.h>
#include <pthread.h>

#include "cluster/bus_tasks.h"

void __real_nng_stream_recv(nng_stream *stream, nng_aio *aio);
void __wrap_nng_stream_recv(nng_stream *stream, nng_aio *aio);
void __real_nng_stream_send(nng_stream *stream, nng_aio *aio);
void __wrap_nng_stream_send(nng_stream *stream, nng_aio *aio);
void __real_nng_stream_dialer_dial(nng_stream_dialer *dialer, nng_aio *aio);
void __wrap_nng_stream_dialer_dial(nng_stream_dialer *dialer, nng_aio *aio);
void __wrap_nni_task_abort(void *task);
size_t nni_aio_iov_count(nng_aio *aio);
void __real_nni_aio_finish_error(nng_aio *aio, int error);
void __wrap_nni_aio_finish_error(nng_aio *aio, int error);

/* Written once, before NNG has threads. */
static pthread_t dialing_thread;

void nng_workarounds_init(void)
{
    dialing_thread = pthread_self();
}

/* The caller holds the lock that the operation's callback takes, so the operation is still there.
 * This cannot finish one a second time: NNG closes a transport's operations before it stops them,
 * so one that was under way ends with NNG_ECLOSED. */
static void fail_if_dropped(nng_aio *aio)
{
    if (nng_aio_result(aio) == NNG_ECANCELED)
        __wrap_nni_aio_finish_error(aio, NNG_ECLOSED);
}

void __wrap_nng_stream_recv(nng_stream *stream, nng_aio *aio)
{
    __real_nng_stream_recv(stream, aio);
    fail_if_dropped(aio);
}

void __wrap_nng_stream_send(nng_stream *stream, nng_aio *aio)
{
    __real_nng_stream_send(stream, aio);
    fail_if_dropped(aio);
}

/* A dialer's first attempt is made inside nng_dialer_start(), and redials on NNG's threads. */
void __wrap_nng_stream_dialer_dial(nng_stream_dialer *dialer, nng_aio *aio)
{
    if (pthread_equal(pthread_self(), dialing_thread))
        __real_nng_stream_dialer_dial(dialer, aio);
    else if (nng_aio_begin(aio))
        nng_aio_finish(aio, NNG_ECLOSED);
}

/* NNG's version marks an operation as over although its provider is still going to finish it, and
 * whoever waited may free it in between. Finishing it does all that is needed. */
void __wrap_nni_task_abort(void *task UNUSED)
{
}

/* A dialer's statistics have a counter for a reset, but put a peer that hangs up during the
 * greeting among the "other" failures, with a host that cannot be reached. And a 1.5.2 listener
 * whose greeting fails with NNG_ECLOSED takes itself for closed, and never accepts again. Only
 * reads and writes have vectors. */
static bool is_hang_up(nng_aio *aio, int error)
{
    return error == NNG_ECONNSHUT || (error == NNG_ECLOSED && nni_aio_iov_count(aio) > 0);
}

/* The callback is left to NNG's threads. An operation can fail without having begun, and then only
 * NNG's own queue keeps it from being freed before its callback. */
void __wrap_nni_aio_finish_error(nng_aio *aio, int error)
{
    struct bus_tasks *tasks = bus_tasks_swap(NULL);
    __real_nni_aio_finish_error(aio, is_hang_up(aio, error) ? NNG_ECONNRESET : error);
    bus_tasks_swap(tasks);
}
