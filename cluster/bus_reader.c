#include "cluster/bus_reader.h"

#include <sys/eventfd.h>
#include <unistd.h>

#include "cluster/bus_tasks.h"

static void on_received(void *context)
{
    struct bus_reader *reader = context;
    atomic_store(&reader->is_done, true);
    if (!bus_tasks_are_collected())
        eventfd_write(reader->bell, 1);
}

static void receive_next(struct bus_reader *reader)
{
    struct bus_tasks tasks;
    atomic_store(&reader->is_done, false);
    bus_tasks_collect(&tasks);
    nng_recv_aio(reader->socket, reader->aio);
    bus_tasks_run(&tasks);
}

void bus_reader_init(struct bus_reader *reader, nng_socket socket)
{
    reader->socket = socket;
    reader->bell = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    CHECK(reader->bell >= 0 && nng_aio_alloc(&reader->aio, on_received, reader) == 0);
    receive_next(reader);
}

void bus_reader_fini(struct bus_reader *reader)
{
    nng_aio_wait(reader->aio);
    if (nng_aio_result(reader->aio) == 0)
        nng_msg_free(nng_aio_get_msg(reader->aio));
    nng_aio_free(reader->aio);
    close(reader->bell);
}

size_t bus_reader_take(struct bus_reader *reader, nng_msg **frames, size_t most)
{
    size_t count = 0;
    for (; count < most && atomic_load(&reader->is_done); receive_next(reader))
        if (nng_aio_result(reader->aio) == 0)
            frames[count++] = nng_aio_get_msg(reader->aio);
    if (count == most)
        eventfd_write(reader->bell, 1);
    return count;
}

void bus_reader_sync(struct bus_reader *reader)
{
    nng_aio_cancel(reader->aio);
    nng_aio_wait(reader->aio);
}

void bus_reader_silence(struct bus_reader *reader)
{
    eventfd_t rings;
    eventfd_read(reader->bell, &rings);
}
