/* A Lua state that can be stopped wherever it is.
 *
 * A stop is no Lua error, which a script could catch. It is a jump past all of Lua, after which the
 * state is thrown away without being looked at: the sandbox knows every block of its memory.
 *
 * A hook looks at the clock between instructions. One of Lua's own functions can run for ever with
 * none, as a pattern that backtracks does, so a timer's signal jumps out of those. */
#pragma once

#include <lauxlib.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <time.h>

#include "common/hash.h"
#include "common/list.h"
#include "server/script/interpreter.h"

#define SANDBOX_OUT_OF_MEMORY "ERR the script passed max-script-memory; nothing was applied"

/* Of tables within tables, in whatever is converted. */
#define SANDBOX_MAX_DEPTH 1000

/* Zeroed at first, but for `limits` and `log`. */
struct sandbox {
    struct script_limits limits;
    struct log *log;
    lua_State *lua; /* NULL until it is needed, and after a stop */
    struct list blocks;
    size_t memory;

    /* While a task runs. */
    sigjmp_buf exit;
    const char *stop_error;
    uint64_t deadline_us;
    volatile sig_atomic_t is_interruptible;
    bool is_in_library; /* one that has memory of its own, and so must run to its end */
    atomic_int status;
    timer_t timer;
    bool has_timer;

    /* For the functions that a script calls. The buffers are here because a stop frees nothing. */
    struct script_run *run;
    enum protocol protocol;   /* of redis.call() */
    unsigned short random[3]; /* for erand48() */
    struct buffer text;
    struct buffer arguments;
    struct buffer reply;
};

/* Throws the state away. It stays usable. */
void sandbox_reset(struct sandbox *sandbox);
void sandbox_fini(struct sandbox *sandbox);

/* Resets it if so much is left behind that it would count against the next script. */
void sandbox_trim(struct sandbox *sandbox);

static inline void sandbox_seed(struct sandbox *sandbox, uint64_t seed)
{
    seed = hash_number(seed) << 16;
    memcpy(sandbox->random, &seed, sizeof(sandbox->random));
}

/* Calls `task` with `context` as its argument, and `open` before that if the state is new. Returns
 * NULL, or the error that it was stopped with. */
const char *sandbox_enter(struct sandbox *sandbox, lua_CFunction open, lua_CFunction task,
                          void *context);

/* As lua_pcall() and luaL_loadbuffer(), for a script's own code: only in these may the signal jump.
 */
int sandbox_call_script(lua_State *lua, int handler);
int sandbox_load_script(lua_State *lua, struct slice source, const char *name);

/* For any thread. Returns whether a task is running. */
bool sandbox_kill(struct sandbox *sandbox);

/* The rest are for the functions that a task calls. */

struct sandbox *sandbox_of(lua_State *lua);

_Noreturn void sandbox_stop(struct sandbox *sandbox, const char *error);

/* Stops it if its time is up, it has been killed, or it lacks the memory for `size` more bytes.
 * Call it for each table that is walked: an emptied one takes as long as it did when full. */
void sandbox_check(struct sandbox *sandbox, size_t size);

/* Pushes a function that the signal does not interrupt, as any must be that leaves Lua. It takes
 * the value on top of the stack as its upvalue. */
void sandbox_push_function(lua_State *lua, lua_CFunction function);
