/* Feeds frames to the decoder and to a live node, from a member that has proved the secret. An
 * input is a series of steps, each a byte that picks one and then its arguments. */
#include "cluster/wire.h"
#include "common/ring.h"
#include "tests/fuzz/fuzz.h"

#define SECRET SLICE("secret")
#define MEMBER 1
#define MAX_STEPS 64

static const struct address member_address = {"192.0.2.2", 7379};

/* The node, and what the member has learned from its frames. */
struct rig {
    struct cluster *cluster;
    uint64_t now_us;
    uint64_t serial;
    struct wire_hello greeting;
    uint64_t last_link;
    size_t open_links;
    uint64_t pipes[2]; /* by enum link_kind */
    struct ring ids;
    size_t unsettled;
    uint8_t mood; /* bits for: has subscribers, is congested */
};

static void on_dial(void *context, uint64_t link, enum link_kind kind UNUSED,
                    const struct address *address UNUSED)
{
    struct rig *rig = context;
    rig->last_link = link;
    rig->open_links++;
}

static void on_hang_up(void *context, uint64_t link UNUSED)
{
    struct rig *rig = context;
    CHECK(rig->open_links-- > 0);
}

/* Whatever it has been told, the node must send well-formed frames. */
static void on_broadcast(void *context, struct slice frame)
{
    struct rig *rig = context;
    struct wire_update update;
    if (wire_kind_of(frame) == WIRE_HELLO)
        CHECK(wire_decode_hello(&rig->greeting, frame, SECRET) == 0);
    else
        CHECK(wire_decode_update(&update, frame) == 0);
}

static void on_send(void *context, uint64_t link UNUSED, struct slice frame)
{
    on_broadcast(context, frame);
}

static void ignore_number(void *context UNUSED, uint64_t number UNUSED)
{
}

static void on_batch(void *context, struct blob *batch UNUSED, uint64_t made_us,
                     struct cluster_batch_id id)
{
    struct rig *rig = context;
    CHECK(made_us <= rig->now_us);
    *(struct cluster_batch_id *)ring_push(&rig->ids) = id;
}

static void on_answer(void *context, void *token, struct slice answer UNUSED)
{
    struct rig *rig = context;
    CHECK(token == rig && rig->unsettled > 0);
}

static void on_settled(void *context, void *token)
{
    struct rig *rig = context;
    CHECK(token == rig && rig->unsettled-- > 0);
}

static bool has_subscribers(void *context)
{
    return ((struct rig *)context)->mood & 1;
}

static bool is_congested(void *context)
{
    return ((struct rig *)context)->mood & 2;
}

static void receive(struct rig *rig, enum link_kind kind, struct buffer *frame)
{
    /* A copy of exactly the right size, so that reading past its end is caught. */
    struct blob *exact = blob_from_buffer(frame);
    cluster_on_frame(rig->cluster, rig->pipes[kind], exact->bytes, rig->now_us);
    blob_unref(exact);
}

static void greet(struct rig *rig, enum link_kind kind, struct wire_hello hello)
{
    hello.serial = ++rig->serial;
    hello.link_kind = (uint8_t)kind;
    hello.address = member_address;
    hello.name = SLICE("member");
    struct buffer frame = {0};
    wire_encode_hello(&frame, &hello, SECRET);
    receive(rig, kind, &frame);
}

static void shake_hands(struct rig *rig, uint64_t member, uint64_t epoch)
{
    for (enum link_kind kind = LINK_DIRECT; kind <= LINK_BROADCAST; kind++) {
        rig->pipes[kind] = ++rig->serial;
        cluster_on_pipe_open(rig->cluster, rig->pipes[kind], &member_address, rig->now_us);
    }
    struct wire_hello hello = {.from = member,
                               .to = cluster_status(rig->cluster).incarnation,
                               .epoch = epoch,
                               .challenge = rig->serial,
                               .wants_reply = true,
                               .hears_broadcast = true};
    greet(rig, LINK_DIRECT, hello);
    for (enum link_kind kind = LINK_DIRECT; kind <= LINK_BROADCAST; kind++) {
        cluster_on_link_up(rig->cluster, rig->last_link, &member_address, rig->now_us);
        hello.echo = rig->greeting.challenge;
        greet(rig, kind, hello);
    }
}

/* Mostly small, as positions are, but it can be anything. */
static uint64_t take_number(struct decoder *in)
{
    uint8_t first = decode_u8(in);
    return first < 250 ? first : first == 255 ? decode_u64(in) : UINT64_MAX - decode_u8(in);
}

static struct slice take_bytes(struct decoder *in)
{
    size_t size = decode_u8(in);
    return decode_raw(in, MIN(size, in->rest.size));
}

/* Any bytes, or a whole message as a journal would send it, which chance would seldom make. */
static struct slice take_stream(struct decoder *in, struct buffer *scratch)
{
    if (decode_u8(in) & 1)
        return take_bytes(in);
    encode_u64(scratch, take_number(in));
    encode_bytes(scratch, take_bytes(in));
    return buffer_slice(scratch);
}

/* An update that is addressed rightly, and says anything at all. */
static void take_update(struct rig *rig, struct decoder *in, struct buffer *frame)
{
    uint8_t flags = decode_u8(in);
    struct wire_peer_header header = {.to = rig->greeting.from,
                                      .epoch = rig->greeting.epoch,
                                      .waiting = flags & 1,
                                      .congested = flags & 2,
                                      .wants_echo = flags & 16};
    struct wire_update update = {
        .has_joined = flags & 4, .has_peer_list = flags & 8, .goodbye = flags >= 240};
    uint64_t *const numbers[] = {
        &header.waits_from,      &header.lease_us,
        &header.heard_us,        &header.held_us,
        &header.heard_serial[0], &header.heard_serial[1],
        &header.answers.acked,   &header.answers.segment.position,
        &update.serial,          &update.sent_us,
        &update.settled,         &update.floor,
        &update.floor_us,        &update.batches.position,
    };
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        *numbers[i] = take_number(in);
    struct buffer answers = {0};
    struct buffer batches = {0};
    header.answers.segment.bytes = take_stream(in, &answers);
    for (enum unicast_lane lane = 0; lane < LANE_COUNT; lane++)
        header.unicasts[lane] = header.answers;
    update.peer_list = take_bytes(in);
    update.batches.bytes = take_stream(in, &batches);

    struct buffer departures = {0};
    if (flags & 32) {
        struct wire_departure word = {.incarnation = take_number(in), .has_ended = flags & 64};
        word.age_us = take_number(in);
        word.settled = take_number(in);
        wire_encode_departure(&departures, &word);
    }
    update.departures = buffer_slice(&departures);

    struct buffer headers = {0};
    wire_encode_peer_header(&headers, &header);
    update.headers = buffer_slice(&headers);
    wire_encode_update(frame, &update);
    buffer_fini(&headers);
    buffer_fini(&departures);
    buffer_fini(&answers);
    buffer_fini(&batches);
}

/* Up to more than a frame. */
static struct blob *take_filler(struct decoder *in)
{
    size_t root = decode_u8(in);
    struct buffer bytes = {0};
    size_t size = root < 250 ? root : root * root * 5;
    memset(buffer_extend(&bytes, size), 0, size);
    return blob_from_buffer(&bytes);
}

static void answer_or_batch(struct rig *rig, struct blob *bytes)
{
    const struct cluster_batch_id *id = ring_at(&rig->ids, 0);
    if (id) {
        cluster_answer(rig->cluster, *id, bytes->bytes);
        ring_pop(&rig->ids);
    } else {
        rig->unsettled++;
        cluster_send_batch(rig->cluster, bytes, rig, rig->now_us);
    }
    blob_unref(bytes);
}

static void take_step(struct rig *rig, struct decoder *in)
{
    uint8_t step = decode_u8(in);
    enum link_kind kind = step & 8 ? LINK_BROADCAST : LINK_DIRECT;
    struct buffer frame = {0};
    switch (step % 8) {
    case 0:
        buffer_append(&frame, take_bytes(in));
        receive(rig, kind, &frame);
        break;
    case 1:
        shake_hands(rig, MEMBER + (step >> 7), take_number(in));
        break;
    case 2:
        answer_or_batch(rig, take_filler(in));
        break;
    case 3:
        for (unsigned ticks = step >> 3; ticks > 0; ticks--)
            cluster_advance(rig->cluster, rig->now_us += 3 * cluster_tick_us(rig->cluster));
        break;
    case 4:
        rig->mood = step >> 4;
        if (kind == LINK_BROADCAST)
            cluster_on_link_down(rig->cluster, rig->last_link, step >> 6, rig->now_us);
        break;
    default:
        take_update(rig, in, &frame);
        receive(rig, kind, &frame);
    }
    cluster_advance(rig->cluster, rig->now_us += 10);
}

static void decode_whole(struct slice frame)
{
    struct wire_hello hello;
    wire_decode_hello(&hello, frame, SECRET);
    struct wire_update update;
    if (wire_decode_update(&update, frame) < 0)
        return;
    for (struct wire_peer_header header; wire_next_peer_header(&update.headers, &header);)
        CHECK(header.answers.segment.bytes.size < frame.size);
    for (struct wire_peer peer; wire_next_peer(&update.peer_list, &peer);)
        CHECK(peer.address.port > 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct decoder in = {.rest = {(const char *)data, size}};
    decode_whole(in.rest);

    struct rig rig = {.now_us = SECOND_US, .ids = RING_OF(struct cluster_batch_id), .mood = 1};
    struct cluster_options options = {
        .name = "node",
        .address = {"192.0.2.1", 7379},
        .secret = SECRET,
        .member_timeout_us = SECOND_US,
        .replay_log_size = KIB,
        .network = {&rig, on_dial, on_hang_up, on_send, on_broadcast, ignore_number},
        .application = {&rig, on_batch, on_answer, on_settled, ignore_number, has_subscribers,
                        is_congested},
    };
    rig.cluster = cluster_new(&options, rig.now_us);
    shake_hands(&rig, MEMBER, 1);
    struct cluster_member_status member;
    CHECK(cluster_member_status(rig.cluster, 0, &member));

    for (int steps = 0; steps < MAX_STEPS && in.rest.size > 0; steps++)
        take_step(&rig, &in);
    cluster_leave(rig.cluster);
    for (int ticks = 0; !cluster_has_left(rig.cluster); ticks++) {
        CHECK(ticks < 50);
        cluster_advance(rig.cluster, rig.now_us += 3 * cluster_tick_us(rig.cluster));
    }
    cluster_free(rig.cluster);
    CHECK(rig.open_links == 0);
    ring_fini(&rig.ids);
    return 0;
}
