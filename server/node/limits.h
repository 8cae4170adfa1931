/* Gives each part of a node the limits that follow from the settings: at the start, and again after
 * a reload. Each function is for the thread that it names, or for before that starts. */
#pragma once

struct node;
struct worker;

/* The first worker's. */
void limits_apply_to_node(struct node *node);

/* That worker's. */
void limits_apply_to_worker(struct worker *worker);

/* The store's. */
void limits_apply_to_store(struct node *node);
