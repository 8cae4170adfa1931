#include "tests/bench/load/traffic.h"

#include "common/memory.h"

/* Stands where the digits of a channel will, and occurs nowhere else in a frame. */
#define BLANK "########"

/* A prime above any number of channels. Stepping by it visits them all, and not in the order of
 * subscribing, which would flatter a server's use of the cache. */
#define SCATTER 2654435761U

static size_t find(struct slice bytes, size_t from, struct slice wanted)
{
    const char *found = memmem(bytes.data + from, bytes.size - from, wanted.data, wanted.size);
    return found ? (size_t)(found - bytes.data) : bytes.size;
}

static struct layout measure(struct slice frames, struct slice payload)
{
    size_t channel = find(frames, 0, SLICE(BLANK));
    size_t next_channel = find(frames, channel + STAMP_DIGITS, SLICE(BLANK));
    return (struct layout){
        .size = next_channel < frames.size ? next_channel - channel : frames.size,
        .channel = channel,
        .stamp = find(frames, channel, (struct slice){payload.data, STAMP_MIN_PAYLOAD_SIZE}),
    };
}

static void prepare_frames(struct traffic *traffic)
{
    const struct options *options = traffic->loop->options;
    struct buffer pattern = {0};
    struct buffer payload = {0};
    struct buffer delivery = {0};
    memset(buffer_extend(&payload, options->size), 'x', options->size);
    if (options->patterns_match)
        stamp_name(&pattern, options->pattern_forms.items[0], 0);
    struct message message = {buffer_slice(&pattern), SLICE("bus." BLANK), buffer_slice(&payload)};

    traffic->loop->protocol->publish(&traffic->pipeline, options, &message);
    traffic->published = measure(buffer_slice(&traffic->pipeline.bytes), message.payload);

    traffic->loop->protocol->deliver(&delivery, options, &message);
    traffic->delivered = measure(buffer_slice(&delivery), message.payload);
    traffic->delivered_head = traffic_word(delivery.data);
    traffic->delivered_tail = traffic_word(delivery.data + delivery.size - sizeof(uint64_t));

    buffer_fini(&pattern);
    buffer_fini(&payload);
    buffer_fini(&delivery);
}

void traffic_init(struct traffic *traffic, struct loop *loop, struct meter *meter)
{
    const struct options *options = loop->options;
    size_t groups = options->patterns_match ? 1 : MIN(options->subscribers, options->channels);
    *traffic = (struct traffic){
        .loop = loop,
        .meter = meter,
        .groups = groups,
        .copies = options->patterns_match ? options->patterns : 1,
        .routes = memory_new_zeroed(options->channels, sizeof(struct route)),
        .group_sent = memory_new_zeroed(groups, sizeof(uint64_t)),
        .time_from_ns = NEVER,
    };
    for (size_t i = 0; i < options->channels; i++) {
        size_t channel = i * SCATTER % options->channels;
        stamp_digits(&traffic->routes[i].channel, channel);
        traffic->routes[i].group = channel % groups;
    }
    prepare_frames(traffic);
}

void traffic_fini(struct traffic *traffic)
{
    free(traffic->routes);
    free(traffic->group_sent);
    buffer_fini(&traffic->pipeline.bytes);
}
