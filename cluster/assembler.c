#include "cluster/assembler.h"

static void forget_early(struct assembler *assembler, size_t index)
{
    blob_unref(assembler->early[index].bytes);
    assembler->early[index] = assembler->early[--assembler->early_count];
}

void assembler_fini(struct assembler *assembler)
{
    while (assembler->early_count > 0)
        forget_early(assembler, 0);
    buffer_fini(&assembler->body);
}

/* Takes up to `wanted` bytes that continue the stream; none if the segment does not reach it. */
static struct slice take(struct assembler *assembler, struct wire_segment *segment, size_t wanted)
{
    if (segment->position > assembler->position)
        return SLICE("");
    size_t known = MIN(assembler->position - segment->position, segment->bytes.size);
    slice_take(&segment->bytes, known);
    struct slice fresh = slice_take(&segment->bytes, MIN(wanted, segment->bytes.size));
    segment->position += known + fresh.size;
    assembler->position += fresh.size;
    return fresh;
}

static bool assemble(struct assembler *assembler, struct wire_segment *segment,
                     struct assembled *message)
{
    size_t have = assembler->position - assembler->boundary;
    if (have < JOURNAL_HEADER_SIZE) {
        struct slice part = take(assembler, segment, JOURNAL_HEADER_SIZE - have);
        memcpy(assembler->header + have, part.data, part.size);
        if (have + part.size < JOURNAL_HEADER_SIZE)
            return false;
    }

    struct decoder header = {.rest = {assembler->header, JOURNAL_HEADER_SIZE}};
    uint64_t tag = decode_u64(&header);
    size_t size = decode_u32(&header);
    buffer_append(&assembler->body, take(assembler, segment, size - assembler->body.size));
    if (assembler->body.size < size)
        return false;

    *message = (struct assembled){.start = assembler->boundary,
                                  .end = assembler->position,
                                  .tag = tag,
                                  .body = blob_from_buffer(&assembler->body)};
    assembler->boundary = assembler->position;
    return true;
}

bool assembler_next(struct assembler *assembler, struct wire_segment *segment,
                    struct assembled *message)
{
    if (assemble(assembler, segment, message))
        return true;

    for (size_t i = 0; i < assembler->early_count;) {
        struct wire_segment early = {assembler->early[i].position,
                                     assembler->early[i].bytes->bytes};
        if (early.position > assembler->position) {
            i++;
            continue;
        }
        if (assemble(assembler, &early, message))
            return true;
        forget_early(assembler, i);
        i = 0;
    }
    return false;
}

void assembler_keep(struct assembler *assembler, struct wire_segment segment)
{
    if (segment.bytes.size == 0 || segment.position <= assembler->position ||
        assembler->early_count == ASSEMBLER_MAX_EARLY)
        return;
    assembler->early[assembler->early_count++] =
        (struct early_segment){segment.position, blob_copy(segment.bytes)};
}

void assembler_skip(struct assembler *assembler, uint64_t boundary)
{
    CHECK(boundary >= assembler->position);
    buffer_fini(&assembler->body);
    assembler->position = boundary;
    assembler->boundary = boundary;
}
