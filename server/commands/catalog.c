#include "server/commands/catalog.h"

/* A description is far longer than a name, so asking for millions would make a huge reply. */
#define MAX_NAMED 1024

typedef void describer(struct reply reply, const struct command *command);

static bool is_subcommand(const struct command *command)
{
    return command_own_name(command) != command->name;
}

static size_t count_commands(const struct command_table *table)
{
    size_t count = 0;
    for (size_t i = 0; i < table->count; i++)
        count += !is_subcommand(table->rows[i]);
    return count;
}

/* Also finds "parent|subcommand". */
static const struct command *find_by_full_name(const struct command_table *table, struct slice name)
{
    const char *bar = memchr(name.data, '|', name.size);
    const struct command *command = command_table_find(
        table, NULL, slice_take(&name, bar ? (size_t)(bar - name.data) : name.size));
    if (!command || !bar)
        return command;
    slice_take(&name, 1);
    return command_table_find(table, command, name);
}

static const char *category_of(const struct command *command)
{
    static const char *const renamed[][2] = {{"transactions", "transaction"},
                                             {"server", "slow"},
                                             {"generic", "keyspace"},
                                             {"sorted-set", "sortedset"}};
    for (size_t i = 0; i < COUNT_OF(renamed); i++)
        if (strcmp(command->group, renamed[i][0]) == 0)
            return renamed[i][1];
    return command->group;
}

// NOLINTNEXTLINE(misc-no-recursion): a subcommand has none of its own
static void describe_info(struct reply reply, const struct command *command)
{
    char category[32];
    snprintf(category, sizeof(category), "@%s", category_of(command));
    bool is_pubsub = strcmp(command->group, "pubsub") == 0;

    reply_array(reply, 10);
    reply_string(reply, command->name);
    reply_integer(reply, command->arity);
    bool is_stored = command->flags & COMMAND_STORE;
    reply_set(reply, (size_t)(is_pubsub || is_stored) + (command->find_timeout != NULL) +
                         (command->find_names != NULL));
    if (is_pubsub || is_stored)
        reply_status(reply, is_pubsub                            ? "pubsub"
                            : command->store.flags & STORE_READS ? "readonly"
                            : command->flags & COMMAND_WATCHES   ? "fast"
                                                                 : "write");
    if (command->find_timeout)
        reply_status(reply, "blocking");
    if (command->find_names)
        reply_status(reply, "movablekeys");
    struct argument_range keys = is_stored ? command->names : (struct argument_range){0};
    reply_integer(reply, keys.first);
    reply_integer(reply, keys.last);
    reply_integer(reply, (keys.first > 0) + keys.has_values); /* the step */
    reply_set(reply, 1);
    reply_status(reply, category);
    reply_set(reply, 0); /* tips */
    reply_set(reply, 0); /* key specifications */
    size_t subs = command_count_subs(command);
    if (subs > 0)
        reply_array(reply, subs);
    else
        reply_set(reply, 0);
    for (size_t i = 1; i <= subs; i++)
        describe_info(reply, command + i);
}

/* Takes one word, or all that is in one pair of brackets. */
static struct slice take_parameter(const char **syntax)
{
    const char *start = *syntax;
    size_t size = *start == '[' ? strcspn(start, "]") + 1 : strcspn(start, " ");
    *syntax += size + (start[size] == ' ');
    return (struct slice){start, size};
}

static void describe_parameter(struct reply reply, struct slice text)
{
    bool is_optional = text.data[0] == '[';
    if (is_optional)
        text = (struct slice){text.data + 1, text.size - 2};
    bool is_repeated = text.data[text.size - 1] == '.' && !memchr(text.data, ' ', text.size);
    if (is_repeated)
        text.size -= strlen("...");

    reply_map(reply, 3);
    reply_string(reply, "name");
    reply_bulk(reply, text);
    reply_string(reply, "type");
    reply_string(reply, "string");
    reply_string(reply, "flags");
    reply_set(reply, (size_t)is_optional + is_repeated);
    if (is_optional)
        reply_status(reply, "optional");
    if (is_repeated)
        reply_status(reply, "multiple");
}

// NOLINTNEXTLINE(misc-no-recursion): a subcommand has none of its own
static void describe_docs(struct reply reply, const struct command *command)
{
    size_t subs = command_count_subs(command);
    size_t parameters = 0;
    for (const char *syntax = command->syntax; *syntax; take_parameter(&syntax))
        parameters++;

    reply_string(reply, command->name);
    reply_map(reply, (size_t)2 + (parameters > 0) + (subs > 0));
    reply_string(reply, "summary");
    reply_string(reply, command->summary);
    reply_string(reply, "group");
    reply_string(reply, command->group);
    if (parameters > 0) {
        reply_string(reply, "arguments");
        reply_array(reply, parameters);
        for (const char *syntax = command->syntax; *syntax;)
            describe_parameter(reply, take_parameter(&syntax));
    }
    if (subs > 0) {
        reply_string(reply, "subcommands");
        reply_map(reply, subs);
        for (size_t i = 1; i <= subs; i++)
            describe_docs(reply, command + i);
    }
}

static void describe_all(struct reply reply, const struct command_table *table, describer *describe)
{
    for (size_t i = 0; i < table->count; i++)
        if (!is_subcommand(table->rows[i]))
            describe(reply, table->rows[i]);
}

static bool check_count(const struct invocation *invocation)
{
    if (invocation->count > MAX_NAMED + 2)
        reply_error(command_reply(invocation), "ERR at most %d commands can be named", MAX_NAMED);
    return invocation->count <= MAX_NAMED + 2;
}

static void command_info_command(const struct invocation *invocation)
{
    const struct command_table *table = invocation->services->commands;
    struct reply reply = command_reply(invocation);
    if (invocation->count <= 2) {
        reply_array(reply, count_commands(table));
        describe_all(reply, table, describe_info);
    } else if (check_count(invocation)) {
        reply_array(reply, invocation->count - 2);
        for (size_t i = 2; i < invocation->count; i++) {
            const struct command *command = find_by_full_name(table, invocation->arguments[i]);
            if (command)
                describe_info(reply, command);
            else
                reply_null(reply);
        }
    }
}

static void command_docs_command(const struct invocation *invocation)
{
    const struct command_table *table = invocation->services->commands;
    struct reply reply = command_reply(invocation);
    if (invocation->count == 2) {
        reply_map(reply, count_commands(table));
        describe_all(reply, table, describe_docs);
    } else if (check_count(invocation)) {
        const struct command *known[MAX_NAMED];
        size_t count = 0;
        for (size_t i = 2; i < invocation->count; i++)
            if ((known[count] = find_by_full_name(table, invocation->arguments[i])))
                count++;
        reply_map(reply, count);
        for (size_t i = 0; i < count; i++)
            describe_docs(reply, known[i]);
    }
}

static void command_count_command(const struct invocation *invocation)
{
    reply_integer(command_reply(invocation),
                  (int64_t)count_commands(invocation->services->commands));
}

static bool is_listed(const struct invocation *invocation, const struct command *command)
{
    if (invocation->count == 2)
        return true;
    if (slice_is_word(invocation->arguments[3], "aclcat"))
        return slice_is_word(invocation->arguments[4], category_of(command));
    return slice_is_word(invocation->arguments[3], "pattern") &&
           command_matches_name(invocation->arguments[4], command->name);
}

static void command_list_command(const struct invocation *invocation)
{
    const struct command_table *table = invocation->services->commands;
    const struct slice *words = invocation->arguments;
    if (invocation->count != 2 &&
        (invocation->count != 5 || !slice_is_word(words[2], "filterby") ||
         !(slice_is_word(words[3], "pattern") || slice_is_word(words[3], "aclcat") ||
           slice_is_word(words[3], "module")))) {
        command_fail_syntax(invocation);
        return;
    }
    struct reply reply = command_reply(invocation);
    size_t count = 0;
    for (size_t i = 0; i < table->count; i++)
        count += is_listed(invocation, table->rows[i]);
    reply_array(reply, count);
    for (size_t i = 0; i < table->count; i++)
        if (is_listed(invocation, table->rows[i]))
            reply_string(reply, table->rows[i]->name);
}

void catalog_help_command(const struct invocation *invocation)
{
    struct reply reply = command_reply(invocation);
    const struct command *parent =
        command_table_find(invocation->services->commands, NULL, invocation->arguments[0]);
    size_t subs = command_count_subs(parent);
    char line[256];

    reply_array(reply, 1 + 2 * subs);
    snprintf(line, sizeof(line),
             "%s <subcommand> [<arg> ...]. Subcommands are:", command_capitals(parent->name).text);
    reply_status(reply, line);
    for (const struct command *sub = parent + 1; sub <= parent + subs; sub++) {
        snprintf(line, sizeof(line), "%s%s%s", command_capitals(command_own_name(sub)).text,
                 sub->syntax[0] ? " " : "", sub->syntax);
        reply_status(reply, line);
        snprintf(line, sizeof(line), "    %s", sub->summary);
        reply_status(reply, line);
    }
}

// clang-format off
const struct command catalog_commands[] = {
    {"command", -1, command_info_command, COMMAND_PARENT | COMMAND_REPORTS,
     DOC("server", "", "Describes every command.")},
    {"command|count", 2, command_count_command, 0, DOC("server", "", "Counts the commands.")},
    {"command|info", -2, command_info_command, COMMAND_REPORTS,
     DOC("server", "[name...]", "Describes commands.")},
    {"command|docs", -2, command_docs_command, COMMAND_REPORTS,
     DOC("server", "[name...]", "Documents commands.")},
    {"command|list", -2, command_list_command, COMMAND_REPORTS, .names = {4, 4, false},
     DOC("server", "[FILTERBY PATTERN|ACLCAT|MODULE value]", "Names the commands.")},
    {"command|help", 2, catalog_help_command, COMMAND_REPORTS,
     DOC("server", "", CATALOG_HELP_SUMMARY)},
    {0},
};
// clang-format on
