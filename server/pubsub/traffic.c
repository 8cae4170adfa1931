#include "server/pubsub/traffic.h"

#include "common/codec.h"
#include "server/client/client_label.h"

/* In steady traffic. A window in which it grows a thousandfold takes eight times as many. */
#define SAMPLES_PER_WINDOW 2048

void traffic_init(struct traffic *traffic, const struct hash_key *key)
{
    *traffic = (struct traffic){.key = key};
}

void traffic_fini(struct traffic *traffic)
{
    heavy_hitters_fini(&traffic->channels);
    heavy_hitters_fini(&traffic->publishers);
}

static void limit_gaps(struct traffic *traffic)
{
    traffic->max_gap = 2 * MAX(traffic->weight, traffic->previous_weight) / SAMPLES_PER_WINDOW + 1;
}

/* Random, or it could keep in time with a publisher that takes its channels in turn. */
static void draw_gap(struct traffic *traffic)
{
    traffic->random = traffic->random * UINT64_C(6364136223846793005) + 1;
    limit_gaps(traffic);
    traffic->gap = (traffic->random >> 24) % traffic->max_gap + 1;
    traffic->until_sample += (int64_t)traffic->gap;
}

void traffic_rotate(struct traffic *traffic, uint64_t now_us)
{
    uint64_t windows = (now_us - traffic->window_end_us) / TRAFFIC_WINDOW_US + 1;
    traffic->window_end_us += windows * TRAFFIC_WINDOW_US;
    for (uint64_t i = 0; i < MIN(windows, 2); i++) {
        heavy_hitters_rotate(&traffic->channels);
        heavy_hitters_rotate(&traffic->publishers);
        traffic->previous_weight = traffic->weight;
        traffic->weight = 0;
    }
    traffic->until_sample = 0;
    draw_gap(traffic);
}

/* Returns the weight that the sampled message stands for. */
static uint64_t take_gaps(struct traffic *traffic, uint64_t weight)
{
    /* No gap can pass over such a message, so it stands for itself, and uses up none of the gap. */
    if (weight > traffic->max_gap) {
        traffic->weight += weight;
        traffic->until_sample += (int64_t)weight;
        limit_gaps(traffic);
        return weight;
    }
    uint64_t before = traffic->weight;
    while (traffic->until_sample < 0) {
        traffic->weight += traffic->gap;
        draw_gap(traffic);
    }
    return traffic->weight - before;
}

/* A key's first sample counts as one message. Otherwise, of a million channels with a message each,
 * those that happened to be sampled would look busy. Returns whether it is the first. */
static bool credit(struct heavy_hitter *entry, double messages, size_t size)
{
    bool is_new = entry->label.size == 0;
    double credited = is_new ? 1 : messages;
    entry->current.messages += credited;
    entry->current.bytes += credited * (double)size;
    return is_new;
}

void traffic_sample(struct traffic *traffic, const struct client *client, enum topic_kind kind,
                    struct slice channel, size_t size)
{
    uint64_t own_weight = size + TRAFFIC_MESSAGE_WEIGHT;
    uint64_t weight = take_gaps(traffic, own_weight);
    double messages = (double)weight / (double)own_weight;

    struct heavy_hitter *entry =
        heavy_hitters_add(&traffic->channels, hash_bytes(traffic->key, channel) + kind, weight);
    if (credit(entry, messages, size)) {
        encode_u8(&entry->label, (uint8_t)kind);
        buffer_append(&entry->label, channel);
    }
    if (!client)
        return;
    /* With the name, so that the label is never out of date. */
    uint64_t hash = hash_bytes(traffic->key, client_name(client)) + client->id;
    entry = heavy_hitters_add(&traffic->publishers, hash, weight);
    if (credit(entry, messages, size))
        client_label_encode(client, &entry->label);
}

struct volume traffic_rate(const struct traffic *traffic, const struct heavy_hitter *entry,
                           uint64_t now_us)
{
    double seconds = (double)(now_us + 2 * TRAFFIC_WINDOW_US - traffic->window_end_us) / SECOND_US;
    return (struct volume){(entry->previous.messages + entry->current.messages) / seconds,
                           (entry->previous.bytes + entry->current.bytes) / seconds};
}
