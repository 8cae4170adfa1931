#include "tests/bench/load/workers.h"

#include <err.h>
#include <inttypes.h>
#include <limits.h>

#include "common/memory.h"
#include "tests/bench/load/stamp.h"

struct worker {
    struct connection connection;
    struct workers *workers;
};

static void take_job(struct workers *workers, const char *job)
{
    uint64_t number = 0;
    for (size_t i = 0; i < STAMP_DIGITS; i++)
        number = number * 10 + (uint64_t)(job[i] - '0');
    if (number >= MIN(workers->meter->sent, STAMP_NUMBERS))
        errx(EXIT_FAILURE, "a worker got a job that nobody sent");

    unsigned char bit = (unsigned char)(1U << number % CHAR_BIT);
    if (workers->seen[number / CHAR_BIT] & bit)
        errx(EXIT_FAILURE, "job %" PRIu64 " is repeated", number);
    workers->seen[number / CHAR_BIT] |= bit;
    workers->jobs_taken++;
}

static void on_input(struct connection *connection, struct slice *input)
{
    struct worker *worker = CONTAINER_OF(connection, struct worker, connection);
    if (connection->replies_due == connection->request.replies) {
        size_t before = input->size;
        connection_take_some_replies(connection, input, 1);
        if (connection->replies_due == connection->request.replies)
            return;
        size_t job_size = connection->loop->options->size + strlen("\r\n");
        if (before - input->size < job_size)
            errx(EXIT_FAILURE, "a job is damaged");
        take_job(worker->workers, input->data - job_size);
    }
    connection_take_replies(connection, input);
    if (connection->replies_due == 0)
        connection_send(connection);
}

void workers_init(struct workers *workers, struct loop *loop, const struct meter *meter)
{
    *workers = (struct workers){.meter = meter, .count = loop->options->workers};
    if (workers->count == 0)
        return;
    workers->all = memory_new_zeroed(workers->count, sizeof(struct worker));
    workers->seen = memory_new_zeroed(STAMP_NUMBERS / CHAR_BIT, 1);
    for (size_t i = 0; i < workers->count; i++) {
        workers->all[i].workers = workers;
        connection_init(&workers->all[i].connection, loop, i);
    }
}

void workers_fini(struct workers *workers)
{
    for (size_t i = 0; i < workers->count; i++)
        connection_fini(&workers->all[i].connection);
    free(workers->all);
    free(workers->seen);
}

void workers_start(struct workers *workers, const struct request *request)
{
    for (size_t i = 0; i < workers->count; i++) {
        struct connection *connection = &workers->all[i].connection;
        connection->on_input = on_input;
        connection_set_request(connection, request);
        connection_send(connection);
    }
}

uint64_t workers_backlog(const struct workers *workers)
{
    return workers->count > 0 ? workers->meter->sent - workers->jobs_taken : 0;
}
