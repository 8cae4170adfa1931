/* Checks the decoders of what the copies of a store send and keep. Each must stay within its input,
 * and what it accepts must come out the same once it has been encoded and decoded again. An input
 * is a byte that chooses the decoder, and what that is given. */
#include "cluster/consensus/entry.h"
#include "cluster/consensus/message.h"
#include "server/store/disk/change.h"
#include "server/store/protocol.h"
#include "server/store/tracker/node_status.h"
#include "tests/fuzz/fuzz.h"

/* Appends what it has decoded to `out`, encoded. Returns false if it refuses the bytes. */
typedef bool recoder(struct slice bytes, struct buffer *out);

static void check_configuration(const struct configuration *configuration)
{
    CHECK(configuration->count <= CONFIGURATION_MAX_COPIES);
    for (size_t i = 0; i < configuration->count; i++) {
        const struct copy *copy = &configuration->copies[i];
        CHECK(copy->id != 0 && configuration_find(configuration, copy->id) == copy);
        CHECK(copy->name[0] && configuration_find_name(configuration, copy->name) == copy);
    }
}

static bool recode_entries(struct slice bytes, struct buffer *out)
{
    for (struct entry entry; entry_next(&bytes, &entry);) {
        CHECK(entry.term != 0);
        entry_encode(entry, out);
        if (entry.kind != ENTRY_CONFIGURATION)
            continue;
        struct configuration configuration;
        configuration_decode(&configuration, &(struct decoder){.rest = entry.data});
        check_configuration(&configuration);
        CHECK(configuration_count_voters(&configuration) > 1);
    }
    return bytes.size == 0;
}

static bool recode_message(struct slice bytes, struct buffer *out)
{
    struct consensus_message message;
    if (!consensus_message_decode(&message, bytes))
        return false;
    struct slice data = message.data;
    if (message.type == CONSENSUS_APPEND)
        message.data = SLICE("");
    consensus_message_encode(&message, out);
    CHECK(message.type != CONSENSUS_APPEND || recode_entries(data, out));
    return true;
}

static bool recode_position(struct slice bytes, struct buffer *out)
{
    struct log_position position;
    if (!log_position_decode(&position, bytes))
        return false;
    check_configuration(&position.configuration);
    log_position_encode(&position, out);
    return true;
}

static bool recode_status(struct slice bytes, struct buffer *out)
{
    struct message_head head;
    struct node_status status = {0};
    if (!message_next_head(&bytes, &head))
        return false;
    node_status_decode(&status, head.epoch, bytes);
    check_configuration(&status.copy.configuration);
    CHECK(copy_state_name(status.copy.state));
    for (struct slice rest = slice_of(status.queue_nodes); rest.size > 0;)
        names_take(&rest);
    node_status_encode(&status, out);
    return true;
}

static bool recode_changes(struct slice bytes, struct buffer *out)
{
    size_t size = bytes.size;
    for (struct change change; change_next(&bytes, &change);)
        change_encode(change, out);
    CHECK(out->size + bytes.size == size);
    return bytes.size == 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static recoder *const recoders[] = {recode_entries, recode_message, recode_position,
                                        recode_status, recode_changes};
    struct decoder in = {.rest = {(const char *)data, size}};
    recoder *recode = recoders[decode_u8(&in) % COUNT_OF(recoders)];
    struct buffer first = {0}, second = {0};
    if (recode(in.rest, &first)) {
        CHECK(recode(buffer_slice(&first), &second));
        CHECK(slice_equal(buffer_slice(&first), buffer_slice(&second)));
    }
    buffer_fini(&first);
    buffer_fini(&second);
    return 0;
}
