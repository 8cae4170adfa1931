/* XGROUP, and what the other commands on consumer groups share with it. */
#pragma once

#include "server/commands/store/streams.h"
#include "server/store/types/group_lag.h"

/* Each replies with an error and returns false unless it has found the group. The first is for a
 * subcommand, whose key exists and whose fourth argument is the group. `context` ends the other's
 * error. */
bool group_find_for_subcommand(const struct store_call *call, const struct key *key,
                               struct group *group);
bool group_find_for(const struct store_call *call, size_t key_index, size_t group_index,
                    const char *context, struct group *group);

/* Likewise, unless that argument names a consumer that exists or that there is room for. */
bool group_admit_consumer(struct store_call *call, const struct group *group, size_t index);

/* Whether a group's consumers or its pending entries may gain one with that consumer's name. If
 * not, it is as after call_has_room(). */
bool group_may_add(struct store_call *call, struct tree tree, struct slice name);

/* Replies with Redis's error for a subcommand's odd arguments, and returns false. */
bool call_fail_subcommand(const struct store_call *call, const char *parent);
