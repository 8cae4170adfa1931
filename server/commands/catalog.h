/* COMMAND and the HELP subcommands: the command table, shown to clients. */
#pragma once

#include "server/commands/command.h"

#define CATALOG_HELP_SUMMARY "Lists the subcommands."

/* The handler of any command's HELP. */
command_handler catalog_help_command;
