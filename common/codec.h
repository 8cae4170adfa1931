/* Little-endian integers and length-prefixed bytes, written to a buffer and read from a slice. */
#pragma once

#include <endian.h>

#include "common/buffer.h"

/* Reading past the end yields zeros and sets `failed`, so a caller checks once, at the end. */
struct decoder {
    struct slice rest;
    bool failed;
};

/* For filling room that was reserved for several fields at once. Returns the field's end. */
static inline char *put_integer(char *at, uint64_t value, size_t width)
{
    uint64_t little = htole64(value);
    return mempcpy(at, &little, width);
}

static inline void encode_integer(struct buffer *out, uint64_t value, size_t width)
{
    put_integer(buffer_extend(out, width), value, width);
}

static inline void encode_u8(struct buffer *out, uint8_t value)
{
    encode_integer(out, value, sizeof(value));
}

static inline void encode_u32(struct buffer *out, uint32_t value)
{
    encode_integer(out, value, sizeof(value));
}

static inline void encode_u64(struct buffer *out, uint64_t value)
{
    encode_integer(out, value, sizeof(value));
}

/* A 32-bit size, then the bytes. */
static inline void encode_bytes(struct buffer *out, struct slice bytes)
{
    CHECK(bytes.size <= UINT32_MAX);
    char *at = buffer_extend(out, sizeof(uint32_t) + bytes.size);
    slice_copy(put_integer(at, bytes.size, sizeof(uint32_t)), bytes);
}

/* What is encoded between these two reads back as one decode_bytes(). */
static inline size_t encode_begin(struct buffer *out)
{
    encode_u32(out, 0);
    return out->size;
}

static inline void encode_end(struct buffer *out, size_t begin)
{
    CHECK(out->size - begin <= UINT32_MAX);
    put_integer(out->data + begin - sizeof(uint32_t), out->size - begin, sizeof(uint32_t));
}

static inline struct slice decode_raw(struct decoder *in, size_t size)
{
    if (size <= in->rest.size)
        return slice_take(&in->rest, size);
    *in = (struct decoder){.rest = SLICE(""), .failed = true};
    return in->rest;
}

static inline uint64_t decode_integer(struct decoder *in, size_t width)
{
    uint64_t little = 0;
    struct slice bytes = decode_raw(in, width);
    if (bytes.size == width)
        memcpy(&little, bytes.data, width);
    return le64toh(little);
}

static inline uint8_t decode_u8(struct decoder *in)
{
    return (uint8_t)decode_integer(in, sizeof(uint8_t));
}

static inline uint32_t decode_u32(struct decoder *in)
{
    return (uint32_t)decode_integer(in, sizeof(uint32_t));
}

static inline uint64_t decode_u64(struct decoder *in)
{
    return decode_integer(in, sizeof(uint64_t));
}

static inline struct slice decode_bytes(struct decoder *in)
{
    return decode_raw(in, decode_u32(in));
}
