#include "cluster/consensus/message.h"

#include "cluster/consensus/entry.h"

#define FIELD(name) offsetof(struct consensus_message, name)

static const size_t fields[] = {
    FIELD(term),  FIELD(index),        FIELD(log_term),     FIELD(number),    FIELD(group),
    FIELD(from),  FIELD(to),           FIELD(current_term), FIELD(sent_size), FIELD(received_size),
    FIELD(probe), FIELD(echoed_probe), FIELD(match),        FIELD(keep_from),
};

/* The head is one item, so that a later release can add fields. */
void consensus_message_encode(const struct consensus_message *message, struct buffer *out)
{
    size_t begin = encode_begin(out);
    encode_u8(out, message->type);
    encode_u8(out, message->flags);
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        encode_u64(out, *(const uint64_t *)((const char *)message + fields[i]));
    encode_end(out, begin);
    buffer_append(out, message->data);
}

static bool are_entries(struct slice data)
{
    for (struct entry entry; entry_next(&data, &entry);)
        ;
    return data.size == 0;
}

bool consensus_message_decode(struct consensus_message *message, struct slice bytes)
{
    struct decoder in = {.rest = bytes};
    struct decoder head = {.rest = decode_bytes(&in)};
    message->type = decode_u8(&head);
    message->flags = decode_u8(&head);
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        *(uint64_t *)((char *)message + fields[i]) = decode_u64(&head);
    message->data = in.rest;
    return !head.failed && message->index < INT64_MAX &&
           (message->type != CONSENSUS_APPEND ||
            (are_entries(message->data) && (message->log_term != 0 || message->index == 0)));
}
