#include "cluster/consensus/refill_source.h"

#include "cluster/consensus/apply.h"
#include "cluster/consensus/peers.h"

static void send_changes(struct consensus *consensus, struct peer *peer,
                         const struct consensus_message *request)
{
    struct consensus_message answer = {.type = CONSENSUS_CHANGES, .number = request->number};
    struct buffer changes = {0};
    if (request->log_term > consensus->applied.index)
        return;
    if (request->index >= consensus->wal.first) {
        answer.index = request->index;
        apply_gather(&consensus->wal, &answer.index, request->log_term, &changes,
                     window_size(consensus) / 4);
    }
    answer.data = buffer_slice(&changes);
    peers_send(consensus, peer, &answer, 0);
    buffer_fini(&changes);
}

void source_on_request(struct consensus *consensus, struct peer *peer,
                       const struct consensus_message *request)
{
    struct pull *pull = &peer->pull;
    if (!peers_has_room(consensus, peer) ||
        (pull->stage != PULL_NONE && pull->number == request->number))
        return;
    pull_clear(pull);
    pull->next = request->index;
    if (request->type == CONSENSUS_PULL_CHANGES) {
        send_changes(consensus, peer, request);
        return;
    }
    pull->stage = PULL_WANTED;
    pull->number = request->number;
    pull->cursor = blob_copy(request->data);
}

void source_on_records(struct consensus *consensus, struct machine_event records)
{
    for (size_t i = 0; i < consensus->peer_count; i++) {
        struct pull *pull = &consensus->peers[i].pull;
        if (pull->stage != PULL_READING || pull->token != records.number)
            continue;
        blob_unref(pull->cursor);
        pull->stage = PULL_HELD;
        pull->cursor = blob_ref(records.position);
        pull->records = blob_ref(records.data);
        pull->after_proposal = consensus->office.last_proposal;
    }
}

static void begin_reading(struct consensus *consensus, struct pull *pull)
{
    struct buffer cursor = {0};
    buffer_append(&cursor, pull->cursor->bytes);
    if (pull->next == 0)
        pull->next = consensus->applied.index + 1;
    pull->stage = PULL_READING;
    pull->token = ++consensus->last_token;
    apply_order(consensus, MACHINE_READ, pull->token, &cursor, NULL);
}

static void send_records(struct consensus *consensus, struct peer *peer)
{
    struct pull *pull = &peer->pull;
    struct buffer data = {0};
    size_t begin = encode_begin(&data);
    log_position_encode(&consensus->applied, &data);
    encode_end(&data, begin);
    encode_bytes(&data, pull->cursor->bytes);
    buffer_append(&data, pull->records->bytes);
    peers_send(consensus, peer,
               &(struct consensus_message){.type = CONSENSUS_RECORDS,
                                           .index = pull->next,
                                           .number = pull->number,
                                           .data = buffer_slice(&data)},
               0);
    buffer_fini(&data);
    pull_clear(pull);
}

void source_advance(struct consensus *consensus)
{
    for (size_t i = 0; i < consensus->peer_count; i++) {
        struct pull *pull = &consensus->peers[i].pull;
        /* Records that are older than the entries which the other copy has would undo those. */
        if (pull->stage == PULL_WANTED && apply_is_whole(consensus) &&
            pull->next <= consensus->applied.index + 1)
            begin_reading(consensus, pull);
        else if (pull->stage == PULL_HELD &&
                 pull->after_proposal <= consensus->office.confirmed_proposal)
            send_records(consensus, &consensus->peers[i]);
    }
}

void source_on_rewind(struct consensus *consensus)
{
    for (size_t i = 0; i < consensus->peer_count; i++)
        pull_clear(&consensus->peers[i].pull);
}
