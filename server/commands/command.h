/* The command table, and how a request gets from the parser to its handler. */
#pragma once

#include "server/client.h"

enum command_flag {
    /* It adds to the open call, and so needs room there. */
    COMMAND_CALLS = 1 << 0,
    /* Its reply is deferred to that call, so it need not wait for earlier ones that are too. */
    COMMAND_PIPELINES = 1 << 1,
    /* A RESP2 subscriber may use it. */
    COMMAND_WHILE_SUBSCRIBED = 1 << 2,
    /* It runs at once between MULTI and EXEC, instead of being queued. */
    COMMAND_UNQUEUED = 1 << 3,
    /* Its first argument, if any, names a subcommand. */
    COMMAND_PARENT = 1 << 4,
    /* It is an order for the queue node, and need not wait for earlier ones. */
    COMMAND_ORDERS = 1 << 5,
    /* It may wait for a job, and the client's next command waits for it. */
    COMMAND_BLOCKS = 1 << 6,
    /* A client that has not signed in may use it. */
    COMMAND_FOR_STRANGERS = 1 << 7,
    /* It takes long for its size, so a transaction may have only so many. */
    COMMAND_REPORTS = 1 << 8,

    /* A handler with one of these that replies at once must do nothing else: if replies are still
     * deferred, it is run again after them. */
    COMMAND_LANES = COMMAND_PIPELINES | COMMAND_ORDERS,
};

/* Arguments by index; a negative `last` counts from the end. None if `first` is zero. */
struct argument_range {
    int first;
    int last;
};

/* What a handler gets. The arguments begin with the command's name, and are only borrowed. */
struct invocation {
    struct client *client;
    const struct command *command;
    const struct slice *arguments;
    size_t count;
    struct slice *following; /* input that the handler may take more requests off; NULL in EXEC */
};

typedef void command_handler(const struct invocation *call);

struct command {
    const char *name; /* lower case; "pubsub|numsub" for a subcommand, which follows its parent */
    int arity;        /* the name included; if negative, at least that many */
    command_handler *handler; /* NULL for a parent that needs a subcommand */
    unsigned flags;
    const char *group;
    const char *syntax; /* "[optional]", "repeated..." */
    const char *summary;
    struct argument_range names; /* channels, patterns and lists, whose size is limited */
    enum right right;            /* that the user needs, over each of `names` */
    enum topic_kind kind;        /* for the handlers that serve several */
    uint8_t operation;           /* likewise: an enum operation_code */
    uint8_t end;                 /* and an enum list_end */
};

struct command_table {
    const struct command *rows;
    size_t count;
};

extern const struct command_table command_table;

/* Finds a command that is no subcommand, or one of its subcommands, in any letter case. */
const struct command *command_find(struct slice name);
const struct command *command_find_sub(const struct command *parent, struct slice name);

/* The subcommands are the rows that follow `parent`. */
size_t command_count_subs(const struct command *parent);

/* The name without its parent's. */
const char *command_own_name(const struct command *command);

struct command_name {
    char text[32];
};

/* A name from the table as it is written in help: "PUBSUB". */
struct command_name command_capitals(const char *name);

/* Whether a glob in any letter case matches one of our own lower-case names. */
bool command_matches_name(struct slice pattern, const char *name);

/* Checks the request and runs or queues it. Returns false, having done nothing, if it has to wait;
 * the client is resumed when it is worth offering the request again. */
bool command_dispatch(struct client *client, const struct request *request,
                      struct slice *following);

/* The index after the last of the invocation's names. */
size_t command_names_end(const struct invocation *call);

/* For a command that was checked for an earlier user. Replies with NOPERM and returns false if
 * `user` may not run it. */
bool command_check_right(const struct invocation *call, const struct user *user);

/* Runs a command that has been checked. */
void command_run(const struct invocation *call);

/* For printing an argument with "%.*s", cut as Redis cuts it. */
#define SHOWN(argument) (int)MIN((argument).size, 128), (argument).data

/* Replies with "ERR" and `error`, and returns false. */
bool command_fail(const struct invocation *call, const char *error);

void command_fail_arity(const struct invocation *call);
void command_fail_syntax(const struct invocation *call);

/* Replies with Redis's error and returns false if the argument is no integer. */
bool command_integer(const struct invocation *call, size_t index, int64_t *value);
