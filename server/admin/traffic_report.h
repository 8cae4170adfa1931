/* The busiest channels and publishers as JSON: one worker's, and then the cluster's. */
#pragma once

#include "common/json.h"
#include "server/pubsub/traffic.h"

/* Adds "channels" and "publishers" to a worker's summary. */
void traffic_report_describe(json_t *summary, struct traffic *traffic, const char *node_name,
                             uint64_t now_us);

/* Takes over the reference to an array of channels or publishers, and returns an object with the
 * ten busiest "by_messages" and "by_bytes". */
json_t *traffic_report_rank(json_t *items);

/* Takes over the reference to the channels of several workers, and returns each channel once. */
json_t *traffic_report_sum_channels(json_t *channels);
