/* Every handler in the command table, by the file that has it. */
#pragma once

#include "server/commands/command.h"

/* subscribe.c */
command_handler subscribe_command, unsubscribe_command;

/* publish.c */
command_handler publish_command, pubsub_channels_command, pubsub_numsub_command,
    pubsub_numpat_command;

/* lists.c */
command_handler list_push_command, list_pop_command, list_move_command, list_rotate_command,
    list_remove_command, list_range_command, list_names_command, scan_command;

/* session.c */
command_handler hello_command, auth_command, acl_whoami_command, ping_command, echo_command,
    select_command, quit_command, reset_command, client_id_command, client_setname_command,
    client_getname_command, client_setinfo_command, client_reply_command;

/* clients.c */
command_handler client_info_command, client_list_command, client_kill_command;

/* transaction.c */
command_handler multi_command, exec_command, discard_command;

/* info.c */
command_handler info_command;

/* server.c */
command_handler config_get_command, role_command, time_command;

/* catalog.c */
command_handler command_info_command, command_count_command, command_docs_command,
    command_list_command, help_command;
