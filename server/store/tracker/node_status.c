#include "server/store/tracker/node_status.h"

#include "server/store/protocol.h"

void node_status_encode(const struct node_status *status, struct buffer *out)
{
    message_put_head(buffer_extend(out, MESSAGE_HEAD_SIZE),
                     (struct message_head){MESSAGE_STATUS, .epoch = status->epoch});
    encode_bytes(out, slice_of(status->name));
    encode_bytes(out, slice_of(status->queue_nodes));
    store_identity_encode(status->store, out);
    store_identity_encode(status->remembered, out);
    encode_u64(out, status->capacity);
    encode_u8(out, status->is_ready);
    encode_u8(out, status->has_unused_store);
    copy_status_encode(&status->copy, out);
}

static void decode_text(struct decoder *in, char *text, size_t capacity)
{
    struct slice bytes = decode_bytes(in);
    *slice_copy(text, slice_take(&bytes, MIN(bytes.size, capacity - 1))) = '\0';
}

void node_status_decode(struct node_status *status, uint64_t epoch, struct slice body)
{
    struct decoder in = {.rest = body};
    status->is_known = true;
    status->epoch = epoch;
    decode_text(&in, status->name, sizeof(status->name));
    decode_text(&in, status->queue_nodes, sizeof(status->queue_nodes));
    status->store = store_identity_decode(&in);
    status->remembered = store_identity_decode(&in);
    status->capacity = decode_u64(&in);
    status->is_ready = decode_u8(&in);
    status->has_unused_store = decode_u8(&in);
    copy_status_decode(&status->copy, &in);
}
