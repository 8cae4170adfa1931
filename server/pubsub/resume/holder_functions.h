/* The holder's side of protocol.h. */
#pragma once

#include "server/pubsub/resume/holder.h"

void holder_functions_add(struct function_table *functions, struct holder *holder);
