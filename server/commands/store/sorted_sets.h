/* The commands on the members of sorted sets. Those on ranges are in sorted_ranges.c. */
#pragma once

#include "server/commands/store/sample.h"

span_writer zset_write_span;
