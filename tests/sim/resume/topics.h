/* The few topics that there are, and the messages on them. */
#pragma once

#include "tests/sim/resume/state.h"

#define FUNCTION_PUBLISH FUNCTIONS_OF_PUBSUB

struct topic_id topics_id(enum sim_topic topic);
enum sim_topic topics_find(struct topic_id id);
unsigned topics_of_kind(enum topic_kind kind);

/* For traces and failures. */
const char *topics_label(enum sim_topic topic);

/* Makes a message for the worker's next batch, and appends its record. */
struct publication *publication_new(struct worker *worker, enum sim_topic topic, size_t size,
                                    struct buffer *records);

/* NULL unless these are exactly the bulks of some message. */
struct publication *publication_find(const struct sim *sim, struct slice bulks);
