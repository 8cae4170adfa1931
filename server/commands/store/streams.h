/* The commands that add to streams, trim them and give their ranges, and what the others on streams
 * share with them. */
#pragma once

#include "server/commands/store/handler.h"
#include "server/store/types/stream.h"

/* Each replies with an error and returns false if the argument is no id. The second also takes -
 * and +, and the third a bracket that leaves the id itself out. */
bool stream_parse_id(const struct store_call *call, size_t index, struct stream_id *id);
bool stream_parse_any_id(const struct store_call *call, size_t index, struct stream_id *id);
bool stream_parse_bound(const struct store_call *call, size_t index, bool is_end,
                        struct stream_id *id);

/* Likewise for all the arguments from `first` on. */
bool stream_check_ids(const struct store_call *call, size_t first);

void stream_reply_id(struct reply reply, struct stream_id id);

/* Its context is the call. Returns whether there was room. */
stream_visitor stream_reply_entry;

/* An array of those entries. */
void stream_reply_span(struct store_call *call, const struct key *key, struct span span);
