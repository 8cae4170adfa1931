#include <err.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/quote.h"
#include "tests/bench/load/protocol.h"

#define WORDS(...) \
    (const struct slice[]){__VA_ARGS__}, COUNT_OF(((const struct slice[]){__VA_ARGS__}))

static void add_strings(struct buffer *out, char type, const struct slice *words, size_t count)
{
    buffer_printf(out, "%c%zu\r\n", type, count);
    for (size_t i = 0; i < count; i++) {
        buffer_printf(out, "$%zu\r\n", words[i].size);
        buffer_append(out, words[i]);
        buffer_append(out, SLICE("\r\n"));
    }
}

void resp_add_command(struct request *request, const struct slice *words, size_t count)
{
    add_strings(&request->bytes, '*', words, count);
    request->replies++;
}

static void sign_in(struct request *request, const char *password_file)
{
    char line[1024];
    FILE *file = fopen(password_file, "r");
    if (!file)
        err(EXIT_FAILURE, "%s", password_file);
    if (!fgets(line, sizeof(line), file))
        errx(EXIT_FAILURE, "%s holds no password", password_file);
    fclose(file);
    resp_add_command(request, WORDS(SLICE("AUTH"), {line, strcspn(line, "\r\n")}));
}

static void greet(struct request *request, const struct options *options)
{
    if (options->password_file)
        sign_in(request, options->password_file);
    if (options->resp3)
        resp_add_command(request, WORDS(SLICE("HELLO"), SLICE("3")));
}

static void ping(struct request *request)
{
    resp_add_command(request, WORDS(SLICE("PING")));
}

static void subscribe(struct request *request, const struct options *options, struct slice name,
                      bool is_pattern, size_t id UNUSED)
{
    const char *command = is_pattern ? "PSUBSCRIBE" : options->shard ? "SSUBSCRIBE" : "SUBSCRIBE";
    resp_add_command(request, WORDS(slice_of(command), name));
}

static void publish(struct request *request, const struct options *options,
                    const struct message *message)
{
    struct slice command = slice_of(options->shard ? "SPUBLISH" : "PUBLISH");
    if (options->multi)
        resp_add_command(request, WORDS(SLICE("MULTI")));
    for (size_t i = 0; i < options->pipeline; i++)
        resp_add_command(request, WORDS(command, message->channel, message->payload));
    if (options->multi)
        resp_add_command(request, WORDS(SLICE("EXEC")));
}

static void deliver(struct buffer *out, const struct options *options,
                    const struct message *message)
{
    char type = options->resp3 ? '>' : '*';
    struct slice kind = slice_of(options->shard ? "smessage" : "message");
    if (message->pattern.size > 0)
        add_strings(out, type,
                    WORDS(SLICE("pmessage"), message->pattern, message->channel, message->payload));
    else
        add_strings(out, type, WORDS(kind, message->channel, message->payload));
}

static _Noreturn void reject(struct slice line)
{
    errx(EXIT_FAILURE, "the server replied %s", quote(line).text);
}

/* No benchmark asks for something that is not there, so a null is refused like an error. */
static size_t announced_size(struct slice line)
{
    int64_t size;
    if (slice_to_integer((struct slice){line.data + 1, line.size - 1}, &size) < 0 || size < 0)
        reject(line);
    return (size_t)size;
}

/* Takes a string, a number or the head of a collection, unless it is not all there. */
static bool take_element(struct slice *input, size_t *children)
{
    struct slice rest = *input;
    struct slice line;
    if (!protocol_take_line(&rest, &line))
        return false;

    char type = line.data[0];
    *children = 0;
    if (type == '$' || type == '=') {
        size_t size = announced_size(line) + 2;
        if (rest.size < size)
            return false;
        slice_take(&rest, size);
    } else if (type == '*' || type == '>' || type == '%') {
        *children = announced_size(line) * (type == '%' ? 2 : 1);
    } else if (type != ':' && type != '+') {
        reject(line);
    }
    *input = rest;
    return true;
}

static size_t read_replies(struct reply_reader *reader, struct slice *input, size_t most)
{
    size_t ended = 0;
    for (size_t children; ended < most && take_element(input, &children);) {
        reader->elements_due = MAX(reader->elements_due, 1) - 1 + children;
        ended += reader->elements_due == 0;
    }
    return ended;
}

const struct protocol resp_protocol = {greet, ping, subscribe, publish, deliver, read_replies};
