/* Takes the frames that have come in on an NNG socket. NNG's own descriptor for that costs three
 * system calls for a frame. This one is written only if the frame came on another thread. */
#pragma once

#include <nng/nng.h>
#include <stdatomic.h>

#include "common/base.h"

struct bus_reader {
    int bell; /* readable when there may be a frame that no bus_tasks_run() of ours has brought */
    nng_socket socket;
    nng_aio *aio;
    atomic_bool is_done;
};

void bus_reader_init(struct bus_reader *reader, nng_socket socket);

/* After the socket has closed. */
void bus_reader_fini(struct bus_reader *reader);

/* Returns how many it took. If there may be more, the bell rings. */
size_t bus_reader_take(struct bus_reader *reader, nng_msg **frames, size_t most);

/* Waits for a frame that another thread is just handing over, so that the next take has it. */
void bus_reader_sync(struct bus_reader *reader);

void bus_reader_silence(struct bus_reader *reader);
