#include "server/commands/excerpt.h"

#include <inttypes.h>

#define MAX_WORDS 32
#define HEAD_SIZE (sizeof(uint32_t) + sizeof(uint8_t))
#define WORD_HEAD_SIZE (sizeof(uint8_t) + 2 * sizeof(uint32_t))
#define REDACTED SLICE("(redacted)")

/* u32 the words left out, u8 the words kept, and for each of those: u8 whether it is data, u32 the
 * bytes left out, and the bytes kept. */
void excerpt_encode(const struct invocation *invocation, struct buffer *out)
{
    const struct command *command = invocation->command;
    size_t kept = invocation->count > MAX_WORDS ? MAX_WORDS - 1 : invocation->count;
    size_t own_words = command_own_name(command) == command->name ? 1 : 2;
    bool has_secrets = command->flags & (COMMAND_NO_AUTH | COMMAND_HAS_SECRETS);
    struct name_indexes names = command_names(invocation);
    char *at = buffer_reserve(out, HEAD_SIZE + kept * (WORD_HEAD_SIZE + EXCERPT_MAX_WORD_SIZE));
    at = put_integer(at, invocation->count - kept, sizeof(uint32_t));
    at = put_integer(at, kept, sizeof(uint8_t));
    for (size_t i = 0; i < kept; i++) {
        struct slice word = i >= own_words && has_secrets ? REDACTED : invocation->arguments[i];
        bool is_name = i >= names.first && i < names.end && (i - names.first) % names.step == 0;
        struct slice start = slice_take(&word, MIN(word.size, EXCERPT_MAX_WORD_SIZE));
        at = put_integer(at, i >= own_words && !is_name, sizeof(uint8_t));
        at = put_integer(at, word.size, sizeof(uint32_t));
        at = slice_copy(put_integer(at, start.size, sizeof(uint32_t)), start);
    }
    out->size = (size_t)(at - out->data);
}

static void reply_cut(struct reply reply, struct slice start, uint32_t left_out, const char *unit)
{
    struct buffer text = {0};
    buffer_append(&text, start);
    if (left_out > 0)
        buffer_printf(&text, "... (%" PRIu32 " more %s)", left_out, unit);
    reply_bulk(reply, buffer_slice(&text));
    buffer_fini(&text);
}

void excerpt_reply(struct reply reply, struct slice excerpt, bool shows_data)
{
    struct decoder in = {.rest = excerpt};
    uint32_t words_left_out = decode_u32(&in);
    size_t kept = decode_u8(&in);
    reply_array(reply, kept + (words_left_out > 0));
    for (size_t i = 0; i < kept; i++) {
        bool is_data = decode_u8(&in);
        uint32_t bytes_left_out = decode_u32(&in);
        struct slice start = decode_bytes(&in);
        if (is_data && !shows_data)
            reply_bulk(reply, REDACTED);
        else
            reply_cut(reply, start, bytes_left_out, "bytes");
    }
    if (words_left_out > 0)
        reply_cut(reply, SLICE(""), words_left_out, "arguments");
}
