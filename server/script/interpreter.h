/* Runs Redis's Lua scripts, within limits, and keeps them compiled. It knows nothing of the store.
 * But for interpreter_kill(), use it from one thread. */
#pragma once

#include "common/log.h"
#include "server/resp/reply.h"

#define SCRIPT_MAX_SIZE MIB
#define SCRIPT_DIGEST_SIZE 40

/* The SHA-1 of a script, in lower-case hex. */
struct script_digest {
    char text[SCRIPT_DIGEST_SIZE + 1];
};

struct script_limits {
    uint64_t time_us;
    size_t memory;
    size_t message_size;
};

/* One run of a script. */
struct script_run {
    struct script_digest digest;
    const struct slice *keys; /* the arguments follow them */
    size_t key_count;
    size_t argument_count;
    uint64_t seed;
    struct reply reply;

    /* For redis.call(). Returns NULL, or the error with which the script is to be stopped. */
    const char *(*call)(struct script_run *run, const struct slice *arguments, size_t count,
                        struct reply reply);
    size_t held_size; /* that `call` holds for it, and that counts towards its memory */

    /* Set before the first `call`. */
    bool has_no_writes_flag;
};

struct interpreter *interpreter_new(struct script_limits limits, struct log *log);

/* Accepts NULL. */
void interpreter_free(struct interpreter *interpreter);

const struct script_limits *interpreter_limits(const struct interpreter *interpreter);

/* Between scripts. */
void interpreter_set_limits(struct interpreter *interpreter, struct script_limits limits);

struct script_digest script_digest_of(struct slice source);

/* It may forget any script during a compilation or after a run. */
bool interpreter_has(struct interpreter *interpreter, const struct script_digest *digest);

/* Replies with the reason and returns false if it is no script. */
bool interpreter_compile(struct interpreter *interpreter, const struct script_digest *digest,
                         struct slice source, struct reply reply);

/* It must have the script. Returns false if that was stopped, so that its writes must be undone.
 * Either way it has replied. */
bool interpreter_run(struct interpreter *interpreter, struct script_run *run);

/* For any thread. Stops the script that is running, and returns whether there is one. */
bool interpreter_kill(struct interpreter *interpreter);
