/* How far a group has read, as Redis reckons it. That counts what was ever added, so it is unknown
 * wherever XDEL may have left a gap. */
#pragma once

#include "server/store/types/group.h"

/* Moves the group on to `id`, the next entry of its stream, whose first is `first_id`. */
void group_advance(struct group *group, struct stream_id first_id, struct stream_id id);

/* The entries that it has yet to read, or GROUP_UNKNOWN. */
int64_t group_lag(const struct group *group);
