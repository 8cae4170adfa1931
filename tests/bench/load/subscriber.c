#include "tests/bench/load/subscriber.h"

#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "common/memory.h"

#define WORD_SIZE sizeof(uint64_t)

static _Noreturn void fail(const struct subscriber *subscriber, const char *fault)
{
    errx(EXIT_FAILURE, "subscriber %zu, after %" PRIu64 " deliveries: %s", subscriber->index,
         subscriber->received, fault);
}

static inline void check_stamp(struct subscriber *subscriber, const char *frame)
{
    const struct traffic *traffic = subscriber->traffic;
    struct stamp stamp;
    memcpy(&stamp, frame + traffic->delivered.stamp, sizeof(stamp));
    size_t publisher = stamp.serial >> STAMP_PUBLISHER_SHIFT;
    if (publisher >= traffic->loop->options->clients ||
        stamp.channel != traffic_word(frame + traffic->delivered.channel))
        fail(subscriber, "a message is damaged");

    /* A publisher leaves room between its serials for the copies of each message. */
    uint64_t expected = subscriber->next_serials[publisher]++;
    if (expected - stamp.serial >= traffic->copies)
        fail(subscriber, stamp.serial > expected ? "a message is lost or overtaken"
                                                 : "a message is repeated or misdirected");
    if (stamp.time_ns >= traffic->time_from_ns)
        meter_add_latency(traffic->meter, traffic->loop->heard_ns - stamp.time_ns);
}

static inline void check_end(struct subscriber *subscriber, const char *end)
{
    if (traffic_word(end - WORD_SIZE) != subscriber->traffic->delivered_tail)
        fail(subscriber, "a message is damaged");
    subscriber->received++;
}

static void take_whole_frames(struct subscriber *subscriber, struct slice *input)
{
    size_t size = subscriber->traffic->delivered.size;
    uint64_t head = subscriber->traffic->delivered_head;
    struct slice rest = *input;
    while (rest.size >= size && traffic_word(rest.data) == head) {
        check_stamp(subscriber, slice_take(&rest, size).data);
        check_end(subscriber, rest.data);
    }
    *input = rest;
}

/* Passes over the middle of a frame that spans reads, so that a large one is never copied. */
static void take_rest_of_frame(struct subscriber *subscriber, struct slice *input)
{
    if (input->size >= subscriber->frame_left) {
        slice_take(input, subscriber->frame_left);
        subscriber->frame_left = 0;
        check_end(subscriber, input->data);
    } else {
        size_t middle = MIN(input->size, subscriber->frame_left - WORD_SIZE);
        subscriber->frame_left -= slice_take(input, middle).size;
    }
}

static void on_input(struct connection *connection, struct slice *input)
{
    struct subscriber *subscriber = CONTAINER_OF(connection, struct subscriber, connection);
    const struct traffic *traffic = subscriber->traffic;
    uint64_t received = subscriber->received;

    if (subscriber->frame_left > 0) {
        take_rest_of_frame(subscriber, input);
    } else if (connection->reader.elements_due > 0 ||
               memcmp(input->data, &traffic->delivered_head, MIN(input->size, WORD_SIZE)) != 0) {
        connection_take_some_replies(connection, input, 1);
    } else if (input->size >= traffic->delivered.size) {
        take_whole_frames(subscriber, input);
    } else if (input->size >= traffic->delivered.stamp + sizeof(struct stamp)) {
        check_stamp(subscriber, input->data);
        subscriber->frame_left = traffic->delivered.size;
        take_rest_of_frame(subscriber, input);
    }
    traffic->meter->received += subscriber->received - received;
}

void subscriber_init(struct subscriber *subscriber, struct traffic *traffic, size_t index)
{
    size_t publishers = traffic->loop->options->clients;
    *subscriber = (struct subscriber){
        .traffic = traffic,
        .index = index,
        .group = index % traffic->groups,
        .next_serials = memory_new_zeroed(publishers, sizeof(uint64_t)),
    };
    for (size_t i = 0; i < publishers; i++)
        subscriber->next_serials[i] = stamp_first_serial(i, subscriber->group);

    /* One place on, so that a lone publisher and subscriber are on different nodes. */
    connection_init(&subscriber->connection, traffic->loop, index + 1);
    subscriber->connection.on_input = on_input;
}

void subscriber_fini(struct subscriber *subscriber)
{
    connection_fini(&subscriber->connection);
    free(subscriber->next_serials);
}

/* A name that an earlier run had would be sent that run's messages. */
static void ask_to_resume(const struct subscriber *subscriber, struct request *request)
{
    char name[80];
    snprintf(name, sizeof(name), "resume:load-%d-%" PRIu64 "-%zu", (int)getpid(), loop_now_ns(),
             subscriber->index);
    const struct slice words[] = {SLICE("CLIENT"), SLICE("SETNAME"), slice_of(name)};
    resp_add_command(request, words, COUNT_OF(words));
}

void subscriber_subscribe(struct subscriber *subscriber)
{
    const struct options *options = subscriber->traffic->loop->options;
    const struct protocol *protocol = subscriber->traffic->loop->protocol;
    struct request *request = connection_new_request(&subscriber->connection);
    struct buffer name = {0};
    size_t id = 0;

    if (options->resumable)
        ask_to_resume(subscriber, request);

    size_t channels = options->patterns_match ? 0 : options->channels;
    for (size_t i = subscriber->group; i < channels; i += subscriber->traffic->groups)
        protocol->subscribe(request, options, stamp_name(&name, TRAFFIC_CHANNEL_FORM, i), false,
                            id++);

    size_t sharers = options->patterns_match ? 1 : options->subscribers;
    for (size_t i = subscriber->index % sharers; i < options->patterns; i += sharers) {
        const char *form = options->pattern_forms.items[i % options->pattern_forms.count];
        protocol->subscribe(request, options, stamp_name(&name, form, i), true, id++);
    }
    protocol->ping(request);
    connection_send(&subscriber->connection);
    buffer_fini(&name);
}
