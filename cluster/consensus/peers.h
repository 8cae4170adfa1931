/* The other copies that are in reach, and what every message to or from one carries. */
#pragma once

#include "cluster/consensus/state.h"

void peers_replace(struct consensus *consensus, const struct roster *roster);

/* Each returns NULL if there is none. Of two with one id, it finds the later process. */
struct peer *peers_find(const struct consensus *consensus, uint64_t number);
struct peer *peers_find_copy(const struct consensus *consensus, uint64_t id);

/* Adds the `count` entries after `message->index`, unless too much is under way already. */
void peers_send(struct consensus *consensus, struct peer *peer, struct consensus_message *message,
                size_t count);

/* For a leader: defers all but the followers that make the quickest majority. */
void peers_choose_majority(struct consensus *consensus);

/* Sends what has been held for long enough, and returns when more will have been. */
uint64_t peers_send_held(struct consensus *consensus);

bool peers_has_room(const struct consensus *consensus, const struct peer *peer);

void peers_on_message(struct consensus *consensus, struct peer *peer,
                      const struct consensus_message *message);

/* Whether that copy is this one, or has been heard a moment ago. */
bool peers_is_live(const struct consensus *consensus, uint64_t id);

/* Whether a majority was still in our term after we had made `probe`. */
bool peers_have_answered(const struct consensus *consensus, uint64_t probe);

void pull_clear(struct pull *pull);
