#include "tests/bench/load/nats_routes.h"

#include <err.h>
#include <stdlib.h>

#define PROBE_INTERVAL_NS (10 * MILLISECOND_NS)

/* Nodes pass subscriptions on in order, so a node that reaches a probe knows all earlier ones. */
struct probe {
    struct connection connection;
    uint64_t unheard; /* a bit for each node */
};

static void on_input(struct connection *connection, struct slice *input)
{
    struct probe *probe = CONTAINER_OF(connection, struct probe, connection);
    struct slice prefix = SLICE("MSG probe.");
    struct slice line;
    if (!protocol_take_line(input, &line) || line.size <= prefix.size)
        return;
    if (slice_equal(slice_take(&line, prefix.size), prefix))
        probe->unheard &= ~((uint64_t)1 << (strtoul(line.data, NULL, 10) % OPTIONS_MAX_TEXTS));
}

static bool probe_once(struct loop *loop, struct probe *probes, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        buffer_printf(&connection_new_request(&probes[i].connection)->bytes,
                      "SUB probe.* 0\r\nPUB probe.%zu 0\r\n\r\n", i);
        probes[i].connection.on_input = on_input;
        connection_send(&probes[i].connection);
    }
    for (uint64_t until_ns = loop_now_ns() + PROBE_INTERVAL_NS; loop_now_ns() < until_ns;)
        loop_turn(loop, until_ns);

    uint64_t unheard = 0;
    for (size_t i = 0; i < count; i++)
        unheard |= probes[i].unheard;
    return unheard == 0;
}

void nats_routes_await(struct loop *loop)
{
    struct probe probes[OPTIONS_MAX_TEXTS];
    size_t count = loop->options->servers.count;
    for (size_t i = 0; i < count; i++) {
        connection_init(&probes[i].connection, loop, i);
        probes[i].unheard = ((uint64_t)1 << count) - 1;
    }
    loop_await_replies(loop);

    uint64_t give_up_ns = loop_now_ns() + loop->options->patience_ms * MILLISECOND_NS;
    while (!probe_once(loop, probes, count))
        if (loop_now_ns() > give_up_ns)
            errx(EXIT_FAILURE, "the NATS nodes do not reach each other");

    for (size_t i = 0; i < count; i++)
        connection_fini(&probes[i].connection);
}
