/* SIGHUP: reads the settings again, and applies those that can change while a node runs. Either all
 * of that changes, or nothing does and the log says why. */
#pragma once

struct node;

/* Both are for the first worker's thread. */

/* Reads the certificates for the first time. Logs the cause of a failure. */
int reload_init(struct node *node);

void reload_node(struct node *node);
