/* How status.json names nodes, topics and clients. */
#pragma once

#include "common/json.h"
#include "server/pubsub/registry.h"

/* An incarnation as a string, because JavaScript's numbers are too short for it. */
json_t *json_name_node(uint64_t incarnation);

/* Both return an object, for the caller to add figures to. `label` is client_label_encode()'s. */
json_t *json_name_topic(enum topic_kind kind, struct slice name);
json_t *json_name_client(const char *node_name, struct slice label);
