#include "server/admin/traffic_report.h"

#include "common/top_k.h"
#include "server/admin/json_names.h"

#define MESSAGES "messages_per_second"
#define BYTES "bytes_per_second"

static void add_rate(json_t *object, struct volume rate)
{
    json_object_set_new(object, MESSAGES,
                        json_real(json_get_real(object, MESSAGES) + rate.messages));
    json_object_set_new(object, BYTES, json_real(json_get_real(object, BYTES) + rate.bytes));
}

void traffic_report_describe(json_t *summary, struct traffic *traffic, const char *node_name,
                             uint64_t now_us)
{
    json_t *channels = json_array(), *publishers = json_array();
    traffic_advance(traffic, now_us);
    for (size_t i = 0; i < HEAVY_HITTERS_COUNT; i++) {
        const struct heavy_hitter *channel = &traffic->channels.slots[i];
        const struct heavy_hitter *publisher = &traffic->publishers.slots[i];
        if (channel->label.size > 0) {
            struct slice name = buffer_slice(&channel->label);
            enum topic_kind kind = (uint8_t)*slice_take(&name, 1).data;
            json_t *object = json_name_topic(kind, name);
            add_rate(object, traffic_rate(traffic, channel, now_us));
            json_array_append_new(channels, object);
        }
        if (publisher->label.size > 0) {
            json_t *object = json_name_client(node_name, buffer_slice(&publisher->label));
            add_rate(object, traffic_rate(traffic, publisher, now_us));
            json_array_append_new(publishers, object);
        }
    }
    json_object_set_new(summary, "channels", channels);
    json_object_set_new(summary, "publishers", publishers);
}

json_t *traffic_report_rank(json_t *items)
{
    json_t *by_bytes = json_highest(json_incref(items), BYTES, TOP_K);
    return json_pack("{so so}", "by_messages", json_highest(items, MESSAGES, TOP_K), "by_bytes",
                     by_bytes);
}

json_t *traffic_report_sum_channels(json_t *channels)
{
    json_t *by_name = json_object(), *sums = json_array();
    struct buffer key = {0};
    for (size_t i = 0; i < json_array_size(channels); i++) {
        json_t *channel = json_array_get(channels, i);
        key.size = 0;
        buffer_append(&key, json_get_text(channel, "kind"));
        buffer_append(&key, json_get_text(channel, "name"));
        struct slice name = buffer_slice(&key);
        json_t *sum = json_object_getn(by_name, name.data, name.size);
        if (sum) {
            add_rate(sum, (struct volume){json_get_real(channel, MESSAGES),
                                          json_get_real(channel, BYTES)});
        } else {
            json_object_setn(by_name, name.data, name.size, channel);
            json_array_append(sums, channel);
        }
    }
    buffer_fini(&key);
    json_decref(by_name);
    json_decref(channels);
    return sums;
}
