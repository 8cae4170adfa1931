/* What a command is, and what its handler gets. To add one, write its handler and its row in the
 * file of its group. */
#pragma once

#include "server/client/replies.h"
#include "server/commands/services.h"
#include "server/store/call.h"

/* The Redis release whose replies we give, for clients that ask. */
#define REDIS_VERSION "8.0.0"

enum command_flag {
    /* It adds to the open batch, and so needs room there. */
    COMMAND_CALLS = 1 << 0,
    /* It may start while earlier commands with this flag are pending, since batches run in order.
     */
    COMMAND_PIPELINES = 1 << 1,
    /* The store runs it, and needs room. It gets in line behind earlier ones that are pending. */
    COMMAND_STORE = 1 << 2,
    /* It changes what later store commands mean, so EXEC runs it along with them. */
    COMMAND_STORE_STATE = 1 << 3,
    /* The store's reply to it is for watch.h. */
    COMMAND_WATCHES = 1 << 4,
    /* A RESP2 subscriber may use it. */
    COMMAND_WHILE_SUBSCRIBED = 1 << 5,
    /* A client that has not signed in may use it. */
    COMMAND_NO_AUTH = 1 << 6,
    /* It runs at once between MULTI and EXEC, instead of being queued. */
    COMMAND_UNQUEUED = 1 << 7,
    /* It ends the transaction even if it is refused. */
    COMMAND_ENDS_MULTI = 1 << 8,
    /* It takes long for its size, so a transaction may have only so many. */
    COMMAND_REPORTS = 1 << 9,
    /* Its call gives names, and is slow. */
    COMMAND_LISTS = 1 << 10,
    /* Its first argument, if any, names a subcommand. */
    COMMAND_PARENT = 1 << 11,
    /* A resumable client's is pending until the cluster knows. Others of its sort may follow it. */
    COMMAND_SUBSCRIBES = 1 << 12,
    COMMAND_UNSUBSCRIBES = 1 << 13,
    /* Its second argument is a message. It may get in line behind commands of the store. */
    COMMAND_PUBLISHES = 1 << 14,
    /* A script may not call it, though it has a handler in the store. */
    COMMAND_NO_SCRIPT = 1 << 15,
    /* Its arguments may hold a password, as may those of any with COMMAND_NO_AUTH. */
    COMMAND_HAS_SECRETS = 1 << 16,
};

/* Arguments by index; a negative `last` counts from the end. None if `first` is zero. */
struct argument_range {
    int first;
    int last;
    bool has_values; /* one after each, which is not among them */
};

/* One run of a handler. The arguments begin with the command's name, and are only borrowed. */
struct invocation {
    struct client *client;
    const struct services *services;
    const struct command *command;
    const struct slice *arguments;
    size_t count;
    struct slice *following;       /* the client's further input; NULL in EXEC */
    struct buffer *store_commands; /* in EXEC, where those go to be run together */
};

/* Runs once for each request. It writes to command_reply(), or defers the reply; see replies.h. */
typedef void command_handler(const struct invocation *invocation);

/* Returns whether it may block, and then for how long; zero is for ever. */
typedef bool command_timeout_finder(const struct slice *arguments, size_t count,
                                    uint64_t *timeout_ms);

/* A row. A group's rows end with a zeroed one. */
struct command {
    const char *name; /* lower case; "pubsub|numsub" for a subcommand, which follows its parent */
    int arity;        /* the name included; if negative, at least that many */
    command_handler *handler; /* NULL for a parent that needs a subcommand */
    unsigned flags;
    const char *group;
    const char *syntax; /* "[optional]", "repeated..." */
    const char *summary;
    struct argument_range names; /* channels, patterns and keys, whose size is limited */
    /* Instead, if their place depends on the arguments. */
    struct argument_range (*find_names)(const struct slice *arguments, size_t count);
    enum right right;           /* that the user needs, over each of `names` */
    enum topic_kind kind;       /* for the handlers that serve several */
    struct store_command store; /* see store/handler.h */
    command_timeout_finder
        *find_timeout; /* if it may block; the client's next command then waits */
};

#define DOC(group_, syntax_, summary_) .group = (group_), .syntax = (syntax_), .summary = (summary_)

/* The groups, each in the file of its name. The second ones are in store/. */
extern const struct command publish_commands[], subscribe_commands[], transaction_commands[],
    watch_commands[], connection_commands[], auth_commands[], client_commands[], info_commands[],
    server_commands[], slowlog_commands[], catalog_commands[];
extern const struct command keys_commands[], expiry_commands[], lists_commands[],
    list_ranges_commands[], strings_commands[], bitfield_commands[], hashes_commands[],
    sets_commands[], sorted_sets_commands[], sorted_ranges_commands[], streams_commands[],
    stream_read_commands[], stream_groups_commands[], stream_pending_commands[],
    stream_info_commands[], scripts_commands[];

static inline struct reply command_reply(const struct invocation *invocation)
{
    return replies_now(invocation->client);
}

static inline bool command_is_in_exec(const struct invocation *invocation)
{
    return !invocation->following;
}

/* The indexes of an invocation's names. */
struct name_indexes {
    size_t first;
    size_t end;
    size_t step;
};

static inline struct name_indexes command_names(const struct invocation *invocation)
{
    const struct command *command = invocation->command;
    size_t count = invocation->count;
    struct argument_range names =
        command->find_names ? command->find_names(invocation->arguments, count) : command->names;
    size_t end =
        names.last < 0 ? count + 1 - (size_t)-names.last : MIN((size_t)names.last + 1, count);
    return (struct name_indexes){(size_t)names.first, names.first == 0 ? 0 : end,
                                 names.has_values ? 2 : 1};
}

static inline bool command_fits_arity(const struct command *command, size_t count)
{
    return command->arity > 0 ? count == (size_t)command->arity : count >= (size_t)-command->arity;
}

static inline bool command_names_fit(const struct invocation *invocation)
{
    struct name_indexes names = command_names(invocation);
    for (size_t i = names.first; i < names.end; i += names.step)
        if (invocation->arguments[i].size > TOPIC_MAX_NAME_SIZE)
            return false;
    return true;
}

/* For printing an argument with "%.*s", cut as Redis cuts it. */
#define SHOWN(argument) (int)MIN((argument).size, 128), (argument).data

#define COMMAND_ARITY_ERROR "wrong number of arguments for '%s' command"

void command_reply_ok(const struct invocation *invocation);

/* Replies with "ERR" and `error`, and returns false. */
bool command_fail(const struct invocation *invocation, const char *error);

void command_fail_arity(const struct invocation *invocation);
void command_fail_syntax(const struct invocation *invocation);

/* Replies with Redis's error and returns false if the argument is no integer. */
bool command_integer(const struct invocation *invocation, size_t index, int64_t *value);

/* Replies with an error, counts it as `refusal` and returns false if there is no room for `size`
 * more bytes of the client's names. */
bool command_admit_names(const struct invocation *invocation, size_t size, enum stat_id refusal);

/* Whether a glob in any letter case matches one of our own lower-case names. */
bool command_matches_name(struct slice pattern, const char *name);
