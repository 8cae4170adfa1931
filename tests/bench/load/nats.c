#include <err.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/quote.h"
#include "tests/bench/load/protocol.h"

static void ping(struct request *request)
{
    buffer_append(&request->bytes, SLICE("PING\r\n"));
    request->replies++;
}

static void greet(struct request *request, const struct options *options UNUSED)
{
    buffer_append(&request->bytes, SLICE("CONNECT {\"verbose\":false,\"pedantic\":false}\r\n"));
    ping(request);
}

/* A delivery names its subscription: pad the ids to one width, and make it the least that does. */
static int id_width(const struct options *options)
{
    return snprintf(NULL, 0, "%zu", (options->channels - 1) / options->subscribers);
}

static void subscribe(struct request *request, const struct options *options, struct slice name,
                      bool is_pattern UNUSED, size_t id)
{
    buffer_printf(&request->bytes, "SUB %.*s %0*zu\r\n", (int)name.size, name.data,
                  id_width(options), id);
}

static void add_payload(struct buffer *out, struct slice payload)
{
    buffer_printf(out, " %zu\r\n", payload.size);
    buffer_append(out, payload);
    buffer_append(out, SLICE("\r\n"));
}

static void publish(struct request *request, const struct options *options,
                    const struct message *message)
{
    for (size_t i = 0; i < options->pipeline; i++) {
        buffer_append(&request->bytes, SLICE("PUB "));
        buffer_append(&request->bytes, message->channel);
        add_payload(&request->bytes, message->payload);
    }
    ping(request);
}

static void deliver(struct buffer *out, const struct options *options,
                    const struct message *message)
{
    buffer_printf(out, "MSG %.*s %0*d", (int)message->channel.size, message->channel.data,
                  id_width(options), 0);
    add_payload(out, message->payload);
}

/* The server's own pings go unanswered, which it bears for minutes. */
static bool is_chatter(struct slice line)
{
    return slice_equal(line, SLICE("PING")) || (line.size > 4 && memcmp(line.data, "INFO", 4) == 0);
}

/* Stops after any one line, since a delivery may be next. */
static size_t read_replies(struct reply_reader *reader UNUSED, struct slice *input,
                           size_t most UNUSED)
{
    struct slice line;
    if (!protocol_take_line(input, &line) || is_chatter(line))
        return 0;
    if (!slice_equal(line, SLICE("PONG")))
        errx(EXIT_FAILURE, "the server sent %s", quote(line).text);
    return 1;
}

const struct protocol nats_protocol = {greet, ping, subscribe, publish, deliver, read_replies};
