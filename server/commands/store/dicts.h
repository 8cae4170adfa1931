/* What the commands on hashes and on sets share. The variant of each handler is the type. */
#pragma once

#include "server/commands/store/sample.h"

span_writer dict_write_span;

store_handler dict_remove_command, dict_exists_command, dict_scan_command, dict_sample_command;
