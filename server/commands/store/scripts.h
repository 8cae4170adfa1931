/* EVAL and SCRIPT. */
#pragma once

#include "server/calls/functions.h"
#include "server/script/interpreter.h"

void scripts_add_functions(struct function_table *table, struct interpreter *interpreter);
