#include "server/commands/command.h"

#include <ctype.h>

#include "common/glob.h"

void command_reply_ok(const struct invocation *invocation)
{
    reply_status(command_reply(invocation), "OK");
}

bool command_fail(const struct invocation *invocation, const char *error)
{
    reply_error(command_reply(invocation), "ERR %s", error);
    return false;
}

void command_fail_arity(const struct invocation *invocation)
{
    reply_error(command_reply(invocation), "ERR " COMMAND_ARITY_ERROR, invocation->command->name);
}

void command_fail_syntax(const struct invocation *invocation)
{
    command_fail(invocation, "syntax error");
}

bool command_integer(const struct invocation *invocation, size_t index, int64_t *value)
{
    return slice_to_integer(invocation->arguments[index], value) == 0 ||
           command_fail(invocation, "value is not an integer or out of range");
}

bool command_admit_names(const struct invocation *invocation, size_t size, enum stat_id refusal)
{
    if (client_has_room_for_names(invocation->client, size))
        return true;
    client_count(invocation->client, refusal, 1);
    reply_error(command_reply(invocation),
                "OOM there is no room for more names within max-client-memory, which is %zu",
                invocation->services->node->budget->limit);
    return false;
}

bool command_matches_name(struct slice pattern, const char *name)
{
    char lower[TOPIC_MAX_NAME_SIZE];
    CHECK(pattern.size <= sizeof(lower));
    for (size_t i = 0; i < pattern.size; i++)
        lower[i] = (char)tolower((unsigned char)pattern.data[i]);
    return glob_match((struct slice){lower, pattern.size}, slice_of(name));
}
