/* BITFIELD: integers of any width, at any bit of a string. */
#include "server/commands/store/handler.h"
#include "server/store/types/string.h"

/* A few bytes of a command must not make a string that cannot be read back. */
#define MAX_WRITTEN_SIZE (16 * MIB)
/* Redis's. */
#define MAX_OFFSET UINT32_MAX
/* Of 64 bits that start in the middle of a byte. */
#define MAX_FIELD_SIZE 9

/* These two are in the order of their words. */
enum verb {
    VERB_GET = 1 << 0,
    VERB_SET = 1 << 1,
    VERB_INCRBY = 1 << 2,
    VERB_OVERFLOW = 1 << 3,
};

enum overflow {
    OVERFLOW_WRAP = 1 << 0,
    OVERFLOW_SAT = 1 << 1,
    OVERFLOW_FAIL = 1 << 2,
};

/* Carried from one to the next, since OVERFLOW holds for all that follow. */
struct operation {
    enum verb verb;
    enum overflow overflow;
    bool is_signed;
    uint64_t width;
    uint64_t offset;
    int64_t operand;
};

static bool parse_type(const struct store_call *call, size_t index, struct operation *operation)
{
    struct slice text = call->arguments[index];
    int kind = text.size > 0 ? (unsigned char)slice_take(&text, 1).data[0] : 0;
    int64_t width = 0;
    operation->is_signed = kind == 'i';
    if ((kind != 'i' && kind != 'u') || slice_to_integer(text, &width) < 0 || width < 1 ||
        width > 63 + operation->is_signed)
        return call_fail(call, "Invalid bitfield type. Use something like i16 u8. Note that u64 is "
                               "not supported but i64 is.");
    operation->width = (uint64_t)width;
    return true;
}

static bool parse_offset(const struct store_call *call, size_t index, struct operation *operation)
{
    struct slice text = call->arguments[index];
    bool is_in_widths = text.size > 0 && text.data[0] == '#';
    int64_t offset;
    slice_take(&text, is_in_widths);
    if (slice_to_integer(text, &offset) < 0 || offset < 0 ||
        __builtin_mul_overflow(offset, is_in_widths ? operation->width : 1, &operation->offset) ||
        operation->offset > MAX_OFFSET)
        return call_fail(call, "bit offset is not an integer or out of range");
    return true;
}

/* Moves `index` past it. */
static bool parse_operation(const struct store_call *call, size_t *index,
                            struct operation *operation)
{
    static const char *const verbs[] = {"get", "set", "incrby", "overflow", NULL};
    static const char *const overflows[] = {"wrap", "sat", "fail", NULL};
    size_t at = *index;
    enum verb verb = operation->verb = call_flag(call, at, verbs);
    *index += verb == VERB_OVERFLOW ? 2 : verb == VERB_GET ? 3 : 4;
    if (verb == 0 || *index > call->count)
        return call_fail_syntax(call);
    if (verb == VERB_OVERFLOW)
        return (operation->overflow = call_flag(call, at + 1, overflows)) != 0 ||
               call_fail(call, "Invalid OVERFLOW type specified");
    return parse_type(call, at + 1, operation) && parse_offset(call, at + 2, operation) &&
           (verb == VERB_GET || call_integer(call, at + 3, &operation->operand));
}

static size_t end_of(const struct operation *operation)
{
    return (operation->offset + operation->width + 7) / 8;
}

static int64_t wrap(const struct operation *operation, uint64_t bits)
{
    CHECK(operation->width > 0);
    uint64_t sign = UINT64_C(1) << (operation->width - 1);
    bits &= 2 * sign - 1;
    return (int64_t)(operation->is_signed ? (bits ^ sign) - sign : bits);
}

/* Returns false if it does not fit, and must fail. */
static bool fit_sum(const struct operation *operation, int64_t base, int64_t *sum)
{
    int64_t most = INT64_MAX >> (63 + operation->is_signed - operation->width);
    int64_t least = operation->is_signed ? -most - 1 : 0;
    bool has_overflown = __builtin_add_overflow(base, operation->operand, sum);
    if (!has_overflown && *sum >= least && *sum <= most)
        return true;
    /* Redis takes a negative value that is set in an unsigned field for a very large one. */
    bool is_low = operation->operand < 0 && (operation->is_signed || operation->verb != VERB_SET);
    *sum = operation->overflow == OVERFLOW_WRAP ? wrap(operation, (uint64_t)*sum)
           : is_low                             ? least
                                                : most;
    return operation->overflow != OVERFLOW_FAIL;
}

static void run_operation(struct store_call *call, struct key *key,
                          const struct operation *operation)
{
    uint8_t bytes[MAX_FIELD_SIZE] = {0};
    size_t start = operation->offset / 8, size = end_of(operation) - start;
    size_t first = operation->offset % 8, end = first + operation->width;
    uint64_t bits = 0;
    memcpy(bytes, string_read(key, start, size).data, size);
    for (size_t bit = first; bit < end; bit++)
        bits = bits << 1 | (bytes[bit / 8] >> (7 - bit % 8) & 1);

    int64_t old = wrap(operation, bits), sum = old;
    if (operation->verb != VERB_GET &&
        !fit_sum(operation, operation->verb == VERB_SET ? 0 : old, &sum)) {
        reply_null(call->reply);
        return;
    }
    reply_integer(call->reply, operation->verb == VERB_SET ? old : sum);
    bits = (uint64_t)(sum ^ old);
    for (size_t bit = end; bit-- > first; bits >>= 1)
        bytes[bit / 8] ^= (uint8_t)((bits & 1) << (7 - bit % 8));
    if (sum != old)
        string_write(key, start, (struct slice){(char *)bytes, size});
}

/* Gives the number of replies, and the length that the string must have. */
static bool check_operations(const struct store_call *call, size_t *count, size_t *length)
{
    struct operation operation = {0};
    for (size_t i = 2; i < call->count; *count += operation.verb != VERB_OVERFLOW) {
        if (!parse_operation(call, &i, &operation))
            return false;
        if (operation.verb & (VERB_SET | VERB_INCRBY))
            *length = MAX(*length, end_of(&operation));
    }
    if (*length > 0 && call->command->flags & STORE_READS)
        return call_fail(call, "BITFIELD_RO only supports the GET subcommand");
    return *length <= MAX_WRITTEN_SIZE ||
           call_fail(call, "bit offset is beyond the 16 MiB that BITFIELD can write to");
}

static void bitfield_command(struct store_call *call)
{
    size_t count = 0, length = 0;
    if (!check_operations(call, &count, &length))
        return;
    struct key *key = call_key_as(call, 1, TYPE_STRING);
    if (!key || (length > 0 && !call_may_exceed(call, MIN(length, count * STORE_MAX_VALUE_SIZE))))
        return;
    if (length > 0)
        string_extend(key, length);
    reply_array(call->reply, count);
    struct operation operation = {.overflow = OVERFLOW_WRAP};
    for (size_t i = 2; i < call->count && parse_operation(call, &i, &operation);)
        if (operation.verb != VERB_OVERFLOW)
            run_operation(call, key, &operation);
}

// clang-format off
const struct command bitfield_commands[] = {
    {"bitfield", -2, STORE(bitfield_command, STORE_GROWS),
     ON_KEY("string", "key [GET type offset] [SET type offset value] [INCRBY type offset increment] "
            "[OVERFLOW WRAP|SAT|FAIL]", "Reads and changes integers within a string.")},
    {"bitfield_ro", -2, STORE(bitfield_command, STORE_READS),
     ON_KEY("string", "key [GET type offset]", "Reads integers within a string.")},
    {0},
};
// clang-format on
