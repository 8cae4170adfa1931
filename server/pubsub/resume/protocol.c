#include "server/pubsub/resume/protocol.h"

void topic_id_append(struct buffer *list, struct topic_id topic)
{
    encode_u8(list, (uint8_t)topic.kind);
    encode_bytes(list, topic.name);
}

bool topic_id_next(struct slice *list, struct topic_id *topic)
{
    struct decoder in = {.rest = *list};
    topic->kind = decode_u8(&in);
    topic->name = decode_bytes(&in);
    *list = in.rest;
    return !in.failed && topic->kind < TOPIC_KINDS && topic->name.size <= TOPIC_MAX_NAME_SIZE;
}

static struct position *decode_position(struct decoder *in)
{
    struct slice encoded = decode_bytes(in);
    return encoded.size > 0 ? position_decode(encoded) : NULL;
}

void resume_call_append(struct buffer *records, const struct resume_call *call)
{
    struct buffer body = {0};
    encode_u64(&body, call->session);
    encode_u64(&body, call->age_us);
    encode_bytes(&body, call->list);
    position_encode(call->position, &body);
    encode_u64(&body, call->holder);
    encode_u64(&body, call->start);
    encode_u64(&body, call->end);
    record_append(records, &(struct record){.function = call->function,
                                            .kind = call->kind,
                                            .name = call->identity,
                                            .body = buffer_slice(&body)});
    buffer_fini(&body);
}

struct resume_call resume_call_decode(const struct record *record)
{
    struct decoder in = {.rest = record->body};
    struct resume_call call = {
        .function = record->function, .kind = record->kind, .identity = record->name};
    call.session = decode_u64(&in);
    call.age_us = decode_u64(&in);
    call.list = decode_bytes(&in);
    call.position = decode_position(&in);
    call.holder = decode_u64(&in);
    call.start = decode_u64(&in);
    call.end = decode_u64(&in);
    return call;
}

void resume_answer_push(struct batch_result *result, const struct resume_answer *answer)
{
    struct buffer out = {0};
    encode_u8(&out, (uint8_t)answer->type);
    encode_u64(&out, answer->session);
    encode_u64(&out, answer->holder);
    encode_u32(&out, answer->flags);
    encode_u64(&out, answer->offset);
    encode_bytes(&out, answer->body);
    position_encode(answer->position, &out);
    encode_u64(&out, answer->whole_size);
    batch_result_push_name(result, buffer_slice(&out));
    buffer_fini(&out);
}

bool resume_answer_next(struct slice *names, struct resume_answer *answer)
{
    struct decoder in = {0};
    if (!batch_result_next_of_all(names, &in.rest))
        return false;
    answer->type = decode_u8(&in);
    answer->session = decode_u64(&in);
    answer->holder = decode_u64(&in);
    answer->flags = decode_u32(&in);
    answer->offset = decode_u64(&in);
    answer->body = decode_bytes(&in);
    answer->position = decode_position(&in);
    size_t whole_size = decode_u64(&in);
    answer->whole_size = MIN(whole_size, answer->body.size);
    return true;
}
