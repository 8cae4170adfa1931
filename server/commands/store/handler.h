/* What the commands that run in the store have in common. See server/store/call.h. */
#pragma once

#include "server/commands/pipeline.h"
#include "server/store/types/tree.h"

/* In the place of a row's handler and flags. */
#define STORE(run_, flags_) STORE_AS(run_, flags_, 0)
#define STORE_AS(run_, flags_, variant_) \
    pipeline_add, COMMAND_STORE, .store = {run_, flags_, variant_, NULL}
#define STORE_BLOCKING(run_, flags_, variant_, undo_, find_timeout_)       \
    pipeline_add, COMMAND_STORE, .store = {run_, flags_, variant_, undo_}, \
                                 .find_timeout = (find_timeout_)
#define STORE_POP(run, variant, undo, timeout) \
    STORE_BLOCKING(run, STORE_DRAINS | STORE_POPS, variant, undo, timeout)

/* In the place of its names, right and documentation. */
#define ON_KEYS(first_, last_, ...) \
    .names = {first_, last_, false}, .right = RIGHT_QUEUE, DOC(__VA_ARGS__)
#define ON_KEY(...) ON_KEYS(1, 1, __VA_ARGS__)

#define NOT_AN_INTEGER "value is not an integer or out of range"
#define NOT_A_FLOAT "value is not a valid float"

static inline const char *call_name(const struct store_call *call)
{
    return CONTAINER_OF(call->command, struct command, store)->name;
}

static inline unsigned call_variant(const struct store_call *call)
{
    return call->command->variant;
}

/* Whether there is such an argument, and it is `word`. */
static inline bool call_has_word(const struct store_call *call, size_t index, const char *word)
{
    return index < call->count && slice_is_word(call->arguments[index], word);
}

/* The bit for the argument's place among `words`, which end with NULL, or zero. */
unsigned call_flag(const struct store_call *call, size_t index, const char *const *words);

/* Whether what is left from `index` on is SYNC, ASYNC or nothing. */
bool call_ends_as_flush(const struct store_call *call, size_t index);

static inline void call_reply_ok(const struct store_call *call)
{
    reply_status(call->reply, "OK");
}

static inline void call_reply_count(const struct store_call *call, uint64_t count)
{
    reply_integer(call->reply, (int64_t)count);
}

/* These reply with Redis's error, and return false. */
bool call_fail_syntax(const struct store_call *call);
bool call_fail_arity(const struct store_call *call);

/* So do these, if the argument is not what they want. */
bool call_integer(const struct store_call *call, size_t index, int64_t *value);
bool call_double(const struct store_call *call, size_t index, double *value);
bool call_at_least(const struct store_call *call, size_t index, int64_t least, int64_t *value,
                   const char *error);
/* That of a pop, which follows its key. If there is none, `value` stays. */
bool call_optional_count(const struct store_call *call, int64_t *value);
/* Any integer that can be negated. */
bool call_signed_count(const struct store_call *call, size_t index, int64_t *value);
/* In seconds. */
bool call_check_timeout(const struct store_call *call, size_t index);

/* For rows. The timeout is the last argument, or the first. */
command_timeout_finder timeout_is_last, timeout_is_first;

/* A negative index counts from the end, a range includes both its ends, and what lies outside the
 * key is ignored. */
struct span span_between(int64_t start, int64_t stop, uint64_t length);

/* LLEN and its kind. The variant is the type. */
store_handler length_command;

/* BLPOP and its kind: finds the first of the keys that exists, and replies if it is of another
 * type. If there is none, it blocks or replies with a null. */
struct key *call_first_or_block(struct store_call *call, size_t first, size_t count,
                                enum key_type type, bool may_block);

/* For undoing those. Takes the key's name off their reply. Returns NULL unless it may be added to.
 */
struct key *call_take_key(const struct store_call *call, struct slice *reply, enum key_type type);
