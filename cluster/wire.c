#include "cluster/wire.h"

#include <errno.h>

#include "common/crypto.h"

#define PREAMBLE_SIZE 2

static void encode_preamble(struct buffer *out, enum wire_kind kind)
{
    encode_u8(out, WIRE_VERSION);
    encode_u8(out, (uint8_t)kind);
}

/* Takes a structure off `rest`, with whatever unknown fields it ends in. */
static struct decoder take_fields(struct slice *rest)
{
    struct decoder in = {.rest = *rest};
    struct slice fields = decode_bytes(&in);
    *rest = in.rest;
    return (struct decoder){fields, in.failed};
}

static struct slice after_preamble(struct slice frame)
{
    slice_take(&frame, MIN(PREAMBLE_SIZE, frame.size));
    return frame;
}

static void encode_address(struct buffer *out, const struct address *address)
{
    encode_bytes(out, slice_of(address_format(address).text));
}

static void decode_address(struct decoder *in, struct address *address)
{
    if (address_parse(address, decode_bytes(in), 0) < 0)
        in->failed = true;
}

int wire_kind_of(struct slice frame)
{
    struct decoder in = {.rest = frame};
    uint8_t version = decode_u8(&in);
    uint8_t kind = decode_u8(&in);
    if (in.failed)
        return -EBADMSG;
    return version == WIRE_VERSION ? kind : -EPROTONOSUPPORT;
}

void wire_encode_hello(struct buffer *out, const struct wire_hello *hello, struct slice secret)
{
    encode_preamble(out, WIRE_HELLO);
    size_t begin = encode_begin(out);
    encode_u64(out, hello->from);
    encode_u64(out, hello->to);
    encode_u64(out, hello->serial);
    encode_u64(out, hello->epoch);
    encode_u64(out, hello->challenge);
    encode_u64(out, hello->echo);
    encode_u64(out, hello->probe);
    encode_u64(out, hello->uptime_us);
    encode_u64(out, hello->lease_us);
    encode_u8(out, hello->link_kind);
    encode_u8(out, hello->wants_reply);
    encode_u8(out, hello->hears_broadcast);
    encode_bytes(out, hello->name);
    encode_address(out, &hello->address);
    encode_end(out, begin);

    struct crypto_mac mac = crypto_sign(secret, buffer_slice(out));
    buffer_append(out, (struct slice){mac.bytes, sizeof(mac.bytes)});
}

int wire_decode_hello(struct wire_hello *hello, struct slice frame, struct slice secret)
{
    struct slice rest = after_preamble(frame);
    struct decoder in = take_fields(&rest);
    hello->from = decode_u64(&in);
    hello->to = decode_u64(&in);
    hello->serial = decode_u64(&in);
    hello->epoch = decode_u64(&in);
    hello->challenge = decode_u64(&in);
    hello->echo = decode_u64(&in);
    hello->probe = decode_u64(&in);
    hello->uptime_us = decode_u64(&in);
    hello->lease_us = decode_u64(&in);
    hello->link_kind = decode_u8(&in);
    hello->wants_reply = decode_u8(&in);
    hello->hears_broadcast = decode_u8(&in);
    hello->name = decode_bytes(&in);
    decode_address(&in, &hello->address);
    if (in.failed || rest.size != CRYPTO_MAC_SIZE || hello->from == 0 ||
        hello->link_kind > LINK_BROADCAST || hello->name.size > CLUSTER_MAX_NAME_SIZE)
        return -EBADMSG;

    struct slice signed_part = {frame.data, frame.size - CRYPTO_MAC_SIZE};
    return crypto_verify(secret, signed_part, rest) ? 0 : -EACCES;
}

void wire_encode_update(struct buffer *out, const struct wire_update *update)
{
    encode_preamble(out, WIRE_UPDATE);
    size_t begin = encode_begin(out);
    encode_u64(out, update->serial);
    encode_u64(out, update->sent_us);
    encode_u64(out, update->settled);
    encode_u64(out, update->floor);
    encode_u64(out, update->floor_us);
    encode_u8(out, update->has_joined);
    encode_u8(out, update->goodbye);
    encode_u8(out, update->has_peer_list);
    encode_bytes(out, update->peer_list);
    encode_bytes(out, update->headers);
    encode_bytes(out, update->departures);
    encode_u64(out, update->batches.position);
    encode_end(out, begin);
    buffer_append(out, update->batches.bytes);
}

int wire_decode_update(struct wire_update *update, struct slice frame)
{
    struct slice rest = after_preamble(frame);
    struct decoder in = take_fields(&rest);
    update->serial = decode_u64(&in);
    update->sent_us = decode_u64(&in);
    update->settled = decode_u64(&in);
    update->floor = decode_u64(&in);
    update->floor_us = decode_u64(&in);
    update->has_joined = decode_u8(&in);
    update->goodbye = decode_u8(&in);
    update->has_peer_list = decode_u8(&in);
    update->peer_list = decode_bytes(&in);
    update->headers = decode_bytes(&in);
    update->departures = decode_bytes(&in);
    update->batches.position = decode_u64(&in);
    update->batches.bytes = rest;
    return in.failed ? -EBADMSG : 0;
}

static void encode_channel(struct buffer *out, const struct wire_channel *channel)
{
    encode_u64(out, channel->acked);
    encode_u64(out, channel->segment.position);
    encode_bytes(out, channel->segment.bytes);
}

static void decode_channel(struct decoder *in, struct wire_channel *channel)
{
    channel->acked = decode_u64(in);
    channel->segment.position = decode_u64(in);
    channel->segment.bytes = decode_bytes(in);
}

void wire_encode_peer_header(struct buffer *out, const struct wire_peer_header *header)
{
    size_t begin = encode_begin(out);
    encode_u64(out, header->to);
    encode_u64(out, header->epoch);
    encode_u8(out, header->waiting);
    encode_u64(out, header->waits_from);
    encode_u64(out, header->lease_us);
    encode_u8(out, header->congested);
    encode_u8(out, header->wants_echo);
    encode_u64(out, header->heard_us);
    encode_u64(out, header->held_us);
    encode_u64(out, header->heard_serial[LINK_DIRECT]);
    encode_u64(out, header->heard_serial[LINK_BROADCAST]);
    encode_channel(out, &header->answers);
    for (enum unicast_lane lane = 0; lane < LANE_COUNT; lane++)
        encode_channel(out, &header->unicasts[lane]);
    encode_end(out, begin);
}

bool wire_next_peer_header(struct slice *headers, struct wire_peer_header *header)
{
    struct decoder in = take_fields(headers);
    header->to = decode_u64(&in);
    header->epoch = decode_u64(&in);
    header->waiting = decode_u8(&in);
    header->waits_from = decode_u64(&in);
    header->lease_us = decode_u64(&in);
    header->congested = decode_u8(&in);
    header->wants_echo = decode_u8(&in);
    header->heard_us = decode_u64(&in);
    header->held_us = decode_u64(&in);
    header->heard_serial[LINK_DIRECT] = decode_u64(&in);
    header->heard_serial[LINK_BROADCAST] = decode_u64(&in);
    decode_channel(&in, &header->answers);
    for (enum unicast_lane lane = 0; lane < LANE_COUNT; lane++)
        decode_channel(&in, &header->unicasts[lane]);
    return !in.failed;
}

void wire_encode_peer(struct buffer *out, const struct wire_peer *peer)
{
    size_t begin = encode_begin(out);
    encode_u64(out, peer->incarnation);
    encode_address(out, &peer->address);
    encode_end(out, begin);
}

bool wire_next_peer(struct slice *peer_list, struct wire_peer *peer)
{
    struct decoder in = take_fields(peer_list);
    peer->incarnation = decode_u64(&in);
    decode_address(&in, &peer->address);
    return !in.failed && peer->incarnation != 0;
}

void wire_encode_departure(struct buffer *out, const struct wire_departure *departure)
{
    size_t begin = encode_begin(out);
    encode_u64(out, departure->incarnation);
    encode_u64(out, departure->age_us);
    encode_u64(out, departure->settled);
    encode_u8(out, departure->has_ended);
    encode_end(out, begin);
}

bool wire_next_departure(struct slice *departures, struct wire_departure *departure)
{
    struct decoder in = take_fields(departures);
    departure->incarnation = decode_u64(&in);
    departure->age_us = decode_u64(&in);
    departure->settled = decode_u64(&in);
    departure->has_ended = decode_u8(&in);
    return !in.failed;
}
