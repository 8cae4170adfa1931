#include "server/script/sandbox.h"

#include <unistd.h>

#include "common/clock.h"
#include "common/memory.h"

#define HOOK_INSTRUCTIONS 2000
/* The hook goes first where it can. */
#define SIGNAL_DELAY_US (20 * MILLISECOND_US)
#define SIGNAL_PERIOD_US MILLISECOND_US
#define MAX_KEPT_SCRATCH_SIZE MIB
#define TIMED_OUT "ERR the script passed script-timeout; nothing was applied"
#define KILLED "ERR Script killed by user with SCRIPT KILL; nothing was applied"

enum status {
    STATUS_IDLE,
    STATUS_RUNNING,
    STATUS_KILLED,
};

struct sandbox *sandbox_of(lua_State *lua)
{
    void *sandbox;
    lua_getallocf(lua, &sandbox);
    return sandbox;
}

void sandbox_stop(struct sandbox *sandbox, const char *error)
{
    sandbox->is_interruptible = false;
    sandbox->stop_error = error;
    siglongjmp(sandbox->exit, 1);
}

static bool has_room(const struct sandbox *sandbox, size_t size)
{
    size_t used = sandbox->memory + (sandbox->run ? sandbox->run->held_size : 0);
    return size <= sandbox->limits.memory - MIN(used, sandbox->limits.memory);
}

void sandbox_check(struct sandbox *sandbox, size_t size)
{
    if (!has_room(sandbox, MAX(size, 1)))
        sandbox_stop(sandbox, SANDBOX_OUT_OF_MEMORY);
    if (atomic_load_explicit(&sandbox->status, memory_order_relaxed) == STATUS_KILLED)
        sandbox_stop(sandbox, KILLED);
    if (clock_now_us() > sandbox->deadline_us)
        sandbox_stop(sandbox, TIMED_OUT);
}

/* Each block lies behind its link. */
static void *allocate(void *context, void *old, size_t old_size, size_t size)
{
    struct sandbox *sandbox = context;
    struct list *link = old ? (struct list *)old - 1 : NULL;
    if (size > old_size && !sandbox->is_in_library && !has_room(sandbox, size - old_size))
        sandbox_stop(sandbox, SANDBOX_OUT_OF_MEMORY);
    sig_atomic_t was_interruptible = sandbox->is_interruptible;
    sandbox->is_interruptible = false;
    atomic_signal_fence(memory_order_seq_cst);
    if (link) {
        list_remove(link);
        sandbox->memory -= sizeof(*link) + old_size;
    }
    if (size == 0) {
        free(link);
    } else {
        link = memory_resize(link, 1, sizeof(*link) + size);
        list_append(&sandbox->blocks, link);
        sandbox->memory += sizeof(*link) + size;
    }
    atomic_signal_fence(memory_order_seq_cst);
    sandbox->is_interruptible = was_interruptible;
    return size > 0 ? link + 1 : NULL;
}

static void free_scratch(struct sandbox *sandbox)
{
    buffer_fini(&sandbox->text);
    buffer_fini(&sandbox->arguments);
    buffer_fini(&sandbox->reply);
}

void sandbox_reset(struct sandbox *sandbox)
{
    for (struct list *link; sandbox->memory > 0 && (link = list_pop(&sandbox->blocks));)
        free(link);
    sandbox->memory = 0;
    sandbox->lua = NULL;
    free_scratch(sandbox);
}

void sandbox_trim(struct sandbox *sandbox)
{
    if (sandbox->memory > sandbox->limits.memory / 4)
        sandbox_reset(sandbox);
}

void sandbox_fini(struct sandbox *sandbox)
{
    sandbox_reset(sandbox);
    if (sandbox->has_timer)
        timer_delete(sandbox->timer);
}

static void on_instructions(lua_State *lua, lua_Debug *event UNUSED)
{
    struct sandbox *sandbox = sandbox_of(lua);
    sandbox->is_interruptible = false;
    sandbox_check(sandbox, 0);
    sandbox->is_interruptible = true;
}

static void on_timer(int number UNUSED, siginfo_t *info, void *context UNUSED)
{
    struct sandbox *sandbox = info->si_value.sival_ptr;
    if (info->si_code == SI_TIMER && sandbox->is_interruptible)
        sandbox_stop(sandbox, TIMED_OUT);
}

/* The handler does not return, so its signal must not be blocked meanwhile. */
static void create_timer(struct sandbox *sandbox)
{
    struct sigaction action = {.sa_sigaction = on_timer,
                               .sa_flags = SA_SIGINFO | SA_NODEFER | SA_RESTART};
    struct sigevent event = {
        .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGRTMIN, .sigev_value.sival_ptr = sandbox};
    sigset_t signals;
    event._sigev_un._tid = gettid();
    sigemptyset(&signals);
    sigaddset(&signals, SIGRTMIN);
    CHECK(sigaction(SIGRTMIN, &action, NULL) == 0 &&
          pthread_sigmask(SIG_UNBLOCK, &signals, NULL) == 0);
    sandbox->has_timer = timer_create(CLOCK_MONOTONIC, &event, &sandbox->timer) == 0;
}

/* Zero turns it off. */
static void set_timer(const struct sandbox *sandbox, uint64_t delay_us)
{
    struct itimerspec times = {
        .it_interval.tv_nsec = SIGNAL_PERIOD_US * 1000,
        .it_value = {(time_t)(delay_us / SECOND_US), (long)(delay_us % SECOND_US * 1000)}};
    CHECK(timer_settime(sandbox->timer, 0, &times, NULL) == 0);
}

static void run_task(struct sandbox *sandbox, lua_CFunction open, lua_CFunction task, void *context)
{
    if (!sandbox->lua) {
        list_init(&sandbox->blocks);
        sandbox->lua = lua_newstate(allocate, sandbox);
        lua_sethook(sandbox->lua, on_instructions, LUA_MASKCOUNT, HOOK_INSTRUCTIONS);
        CHECK(lua_cpcall(sandbox->lua, open, NULL) == 0);
    }
    if (lua_cpcall(sandbox->lua, task, context) != 0)
        sandbox_stop(sandbox, "ERR the script's result cannot be read; nothing was applied");
}

const char *sandbox_enter(struct sandbox *sandbox, lua_CFunction open, lua_CFunction task,
                          void *context)
{
    if (!sandbox->has_timer)
        create_timer(sandbox);
    if (!sandbox->has_timer)
        return "ERR no timer can be made for the script; raise the limit on pending signals";
    sandbox->stop_error = NULL;
    sandbox->is_in_library = false;
    sandbox->deadline_us = clock_now_us() + sandbox->limits.time_us;
    atomic_store(&sandbox->status, STATUS_RUNNING);
    set_timer(sandbox, sandbox->limits.time_us + SIGNAL_DELAY_US);
    if (sigsetjmp(sandbox->exit, 0) == 0)
        run_task(sandbox, open, task, context);
    set_timer(sandbox, 0);
    /* Whoever killed it has been told so, however late that was. */
    if (atomic_exchange(&sandbox->status, STATUS_IDLE) == STATUS_KILLED)
        sandbox->stop_error = KILLED;

    if (sandbox->stop_error)
        sandbox_reset(sandbox);
    if (sandbox->text.capacity + sandbox->arguments.capacity + sandbox->reply.capacity >
        MAX_KEPT_SCRATCH_SIZE)
        free_scratch(sandbox);
    return sandbox->stop_error;
}

int sandbox_call_script(lua_State *lua, int handler)
{
    struct sandbox *sandbox = sandbox_of(lua);
    sandbox->is_interruptible = true;
    int status = lua_pcall(lua, 0, 1, handler);
    sandbox->is_interruptible = false;
    return status;
}

int sandbox_load_script(lua_State *lua, struct slice source, const char *name)
{
    struct sandbox *sandbox = sandbox_of(lua);
    sandbox->is_interruptible = true;
    int status = luaL_loadbuffer(lua, source.data, source.size, name);
    sandbox->is_interruptible = false;
    return status;
}

bool sandbox_kill(struct sandbox *sandbox)
{
    return atomic_compare_exchange_strong(&sandbox->status, &(int){STATUS_RUNNING}, STATUS_KILLED);
}

/* Its errors are caught and raised again, or they would leave the signal shut out. */
static int call_uninterrupted(lua_State *lua)
{
    struct sandbox *sandbox = sandbox_of(lua);
    lua_pushvalue(lua, lua_upvalueindex(1));
    lua_insert(lua, 1);
    sandbox->is_interruptible = false;
    int status = lua_pcall(lua, lua_gettop(lua) - 1, LUA_MULTRET, 0);
    sandbox->is_in_library = false;
    sandbox_check(sandbox, 0);
    sandbox->is_interruptible = true;
    return status == 0 ? lua_gettop(lua) : lua_error(lua);
}

void sandbox_push_function(lua_State *lua, lua_CFunction function)
{
    lua_pushcclosure(lua, function, 1);
    lua_pushcclosure(lua, call_uninterrupted, 1);
}
