#include "cluster/consensus/peers.h"

#include "common/memory.h"

#define LIVE_US (5 * ADAPTER_HEARTBEAT_US)
#define HOLD_US (8 * MILLISECOND_US)

void pull_clear(struct pull *pull)
{
    blob_unref(pull->cursor);
    blob_unref(pull->records);
    *pull = (struct pull){.next = pull->next};
}

void peers_replace(struct consensus *consensus, const struct roster *roster)
{
    struct peer *peers = memory_new_zeroed(roster->count + 1, sizeof(*peers));
    for (size_t i = 0; i < roster->count; i++) {
        struct peer *known = peers_find(consensus, roster->entries[i].peer);
        if (known) {
            peers[i] = *known;
            *known = (struct peer){0};
        }
        peers[i].is = roster->entries[i];
    }
    for (struct peer *gone = consensus->peers; consensus->peer_count > 0;
         gone++, consensus->peer_count--) {
        pull_clear(&gone->pull);
        while (gone->held_count > 0)
            blob_unref(gone->held[--gone->held_count]);
    }
    free(consensus->peers);
    consensus->peers = peers;
    consensus->peer_count = roster->count;
}

struct peer *peers_find(const struct consensus *consensus, uint64_t number)
{
    for (size_t i = 0; i < consensus->peer_count; i++)
        if (consensus->peers[i].is.peer == number)
            return &consensus->peers[i];
    return NULL;
}

struct peer *peers_find_copy(const struct consensus *consensus, uint64_t id)
{
    struct peer *found = NULL;
    for (size_t i = 0; i < consensus->peer_count && id != 0; i++) {
        struct peer *peer = &consensus->peers[i];
        if (peer->is.copy.id == id && (!found || peer->is.peer > found->is.peer))
            found = peer;
    }
    return found;
}

bool peers_has_room(const struct consensus *consensus, const struct peer *peer)
{
    return peer->sent_size < peer->acknowledged_size + window_size(consensus);
}

static void send_held(struct consensus *consensus, struct peer *peer)
{
    for (size_t i = 0; i < peer->held_count; i++) {
        /* A vote, or an entry that is acknowledged, may not be on the disk. */
        if (consensus->wal.error == 0)
            consensus->options.send(consensus->options.context, peer->is.peer, peer->held[i]);
        blob_unref(peer->held[i]);
    }
    peer->held_count = 0;
}

uint64_t peers_send_held(struct consensus *consensus)
{
    uint64_t next_us = UINT64_MAX;
    for (size_t i = 0; i < consensus->peer_count; i++) {
        struct peer *peer = &consensus->peers[i];
        if (!peer->is_deferred || consensus->now_us >= peer->held_us + HOLD_US)
            send_held(consensus, peer);
        if (peer->held_count > 0)
            next_us = MIN(next_us, peer->held_us + HOLD_US);
    }
    return next_us;
}

/* Zero for one that is of no use to a majority. Between equals, the choice stays as it is. */
static uint64_t rank_of(const struct consensus *consensus, const struct peer *peer)
{
    uint64_t id = peer->is.copy.id;
    bool counts = configuration_has_voter(adapter_configuration(consensus->adapter), id) &&
                  peers_is_live(consensus, id);
    return counts ? 1 + 2 * adapter_match(consensus->adapter, id) + !peer->is_deferred : 0;
}

void peers_choose_majority(struct consensus *consensus)
{
    size_t needed = configuration_count_voters(adapter_configuration(consensus->adapter)) / 2;
    for (size_t i = 0; i < consensus->peer_count; i++) {
        uint64_t rank = rank_of(consensus, &consensus->peers[i]);
        size_t better = 0;
        for (size_t other = 0; other < consensus->peer_count; other++)
            better += rank_of(consensus, &consensus->peers[other]) + (other < i) > rank;
        consensus->peers[i].is_deferred = better >= needed;
    }
}

void peers_send(struct consensus *consensus, struct peer *peer, struct consensus_message *message,
                size_t count)
{
    struct wal *wal = &consensus->wal;
    count = peers_has_room(consensus, peer) ? count : 0;
    peer->sent_size += message->data.size;
    for (size_t i = 1; i <= count; i++)
        peer->sent_size += wal_find(wal, message->index + i)->size;

    message->group = own_group(consensus);
    message->from = wal->id;
    message->to = peer->is.copy.id;
    message->current_term = wal->term;
    message->sent_size = peer->sent_size;
    message->received_size = peer->received_size;
    message->probe = consensus->probe;
    message->echoed_probe = peer->their_probe;
    message->match = consensus->adapter ? adapter_match(consensus->adapter, message->to) : 0;
    message->keep_from = consensus->keep_from;
    struct buffer bytes = {0};
    consensus_message_encode(message, &bytes);
    for (size_t i = 1; i <= count; i++)
        entry_encode(wal_read(wal, message->index + i), &bytes);

    if (peer->held_count == 0)
        peer->held_us = consensus->now_us;
    peer->held[peer->held_count++] = blob_from_buffer(&bytes);
    /* More than one entry is for a copy that is catching up. */
    bool can_wait = peer->is_deferred && (count == 1 || message->type == CONSENSUS_PING);
    if (!can_wait || peer->held_count == PEER_MAX_HELD)
        send_held(consensus, peer);
}

void peers_on_message(struct consensus *consensus, struct peer *peer,
                      const struct consensus_message *message)
{
    peer->heard_us = consensus->now_us;
    peer->received_size = message->sent_size;
    peer->acknowledged_size = message->received_size;
    peer->their_probe = message->probe;
    if (message->current_term == consensus->wal.term)
        peer->echoed_probe = MAX(peer->echoed_probe, message->echoed_probe);
    if (message->type == CONSENSUS_PING)
        peers_send(consensus, peer, &(struct consensus_message){.type = CONSENSUS_PONG}, 0);
}

bool peers_is_live(const struct consensus *consensus, uint64_t id)
{
    const struct peer *peer = peers_find_copy(consensus, id);
    return id == consensus->wal.id || (peer && peer->heard_us + LIVE_US > consensus->now_us);
}

bool peers_have_answered(const struct consensus *consensus, uint64_t probe)
{
    const struct configuration *configuration = adapter_configuration(consensus->adapter);
    size_t count = 1;
    for (size_t i = 0; i < configuration->count; i++) {
        const struct peer *peer = peers_find_copy(consensus, configuration->copies[i].id);
        count += configuration->copies[i].is_voter && peer && peer->echoed_probe >= probe;
    }
    return 2 * count > configuration_count_voters(configuration);
}
