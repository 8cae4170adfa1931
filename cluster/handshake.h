/* Sets up our links to a member and proves its pipes to us.
 *
 * Every connection carries frames one way, so each side dials the other. A hello is signed with the
 * cluster secret and holds a challenge, new for each attempt. A hello that echoes ours shows that
 * our direct link reaches the member and that the pipe it came on is the member's. Only then do we
 * dial the broadcast link, and prove that one to the member in the same way.
 *
 * Links go only to an address that a member has signed or another member vouches for. A seed's
 * address gets nothing but a probe: a hello that asks whoever is there to dial us. */
#pragma once

#include "cluster/pipes.h"

uint64_t handshake_timeout_us(const struct cluster *cluster);

/* Never zero, and not to be guessed. */
uint64_t handshake_new_challenge(struct cluster *cluster);

/* Returns the new link's number. */
uint64_t handshake_dial(struct cluster *cluster, enum link_kind kind,
                        const struct address *address);

/* Hangs up `*link` unless it is zero, and makes it zero. */
void handshake_drop_link(struct cluster *cluster, uint64_t *link);

void handshake_probe(struct cluster *cluster, uint64_t link, const struct address *local,
                     uint64_t challenge);

void handshake_start(struct cluster *cluster, struct member *member);
void handshake_hang_up(struct cluster *cluster, struct member *member);

/* Both ignore a link that is no member's. */
void handshake_on_link_up(struct cluster *cluster, uint64_t link, const struct address *local);
void handshake_on_link_down(struct cluster *cluster, uint64_t link, enum link_failure failure);

/* The signature has been checked. May free `pipe`. */
void handshake_on_hello(struct cluster *cluster, struct pipe *pipe, const struct wire_hello *hello);

/* The part of a peer header that shows whether each link still works. `kind` is of the link that it
 * goes or came on, and `serial` is its update's. */
void handshake_write_header(struct cluster *cluster, struct member *member, enum link_kind kind,
                            struct wire_peer_header *header);
void handshake_on_header(struct cluster *cluster, struct member *member, enum link_kind kind,
                         uint64_t serial, const struct wire_peer_header *header);

void handshake_tick(struct cluster *cluster, struct member *member);
