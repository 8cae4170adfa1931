/* SIGHUP: reads the settings again, and takes the users and the certificates from them. Either all
 * of that changes, or nothing does and the log says why. */
#pragma once

struct node;

/* For the first worker's thread. */
void reload_node(struct node *node);
