#include "tests/bench/load/options.h"

#include <err.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/slice.h"
#include "tests/bench/load/stamp.h"

#define EXIT_USAGE 2
#define HOUR_MS 3600000

enum kind {
    SWITCH,
    NUMBER,
    TEXT,
    TEXTS,
};

struct definition {
    const char *name;
    size_t offset;
    enum kind kind;
    const char *help;
    size_t least;
    size_t most;
};

#define FIELD(name) offsetof(struct options, name)

static const struct definition definitions[] = {
    {"server", FIELD(servers), TEXTS, .help = "host:port of a node; clients are spread over them"},
    {"password-file", FIELD(password_file), TEXT, .help = "sign in with the file's first line"},
    {"tls-ca-file", FIELD(tls_ca_file), TEXT, .help = "use TLS, and trust these certificates"},
    {"resp3", FIELD(resp3), SWITCH, .help = "speak RESP3 instead of RESP2"},
    {"milliseconds", FIELD(milliseconds), NUMBER, "how long to send", 0, HOUR_MS},
    {"patience-ms", FIELD(patience_ms), NUMBER, "fail after a silence this long", 1, HOUR_MS},
    {"clients", FIELD(clients), NUMBER, "connections that send", 1, 100000},
    {"pipeline", FIELD(pipeline), NUMBER, "messages or steps per round trip", 1, 100000},
    {"size", FIELD(size), NUMBER, "bytes in a payload", STAMP_MIN_PAYLOAD_SIZE, 32 * MIB},
    {"hold", FIELD(hold), SWITCH, .help = "stay connected afterwards, until standard input ends"},
    {"nats", FIELD(nats), SWITCH, .help = "publish: speak the NATS protocol"},
    {"subscribers", FIELD(subscribers), NUMBER, "publish: connections that receive", 1, 65536},
    {"channels", FIELD(channels), NUMBER, "publish: channels, named bus.#", 1, 10000000},
    {"pattern", FIELD(pattern_forms), TEXTS, .help = "publish: a form of pattern, as tenant#.*"},
    {"patterns", FIELD(patterns), NUMBER, "publish: patterns, shared out", 0, 10000000},
    {"patterns-match", FIELD(patterns_match), SWITCH,
     .help = "publish: each subscriber has every pattern and no channel, and all match"},
    {"shard", FIELD(shard), SWITCH, .help = "publish: use SSUBSCRIBE and SPUBLISH"},
    {"multi", FIELD(multi), SWITCH, .help = "publish: make each pipeline a transaction"},
    {"resumable", FIELD(resumable), SWITCH,
     .help = "publish: give each subscriber a client name that starts with resume:"},
    {"rate", FIELD(rate), NUMBER, "publish: messages a second, timed; 0 is flat out", 0, 100000000},
    {"from-actual-send", FIELD(from_actual_send), SWITCH,
     .help = "publish: time from the actual send instead of the planned one"},
    {"command", FIELD(commands), TEXTS,
     .help =
         "commands: one command of a step; # is the step's number, ? a random one, @ a payload"},
    {"range", FIELD(range), NUMBER, "commands: what each ? is below", 1, STAMP_NUMBERS},
    {"steps", FIELD(steps), NUMBER, "commands: stop after so many, not by time", 0, STAMP_NUMBERS},
    {"workers", FIELD(workers), NUMBER, "commands: connections that take each step's @ once", 0,
     10000},
    {"worker-command", FIELD(worker_command), TEXT, .help = "commands: how, as BRPOP jobs 0"},
    {"after", FIELD(after), TEXT,
     .help = "commands: follows each pipeline and each pop, as WAIT 1 0"},
};

static const struct options defaults = {
    .milliseconds = 1000,
    .patience_ms = 30000,
    .clients = 1,
    .pipeline = 1,
    .range = 1,
    .size = 64,
    .subscribers = 1,
    .channels = 1,
};

static _Noreturn void print_help(void)
{
    puts("Usage: fanbus-load publish|commands --server HOST:PORT [OPTION]...\n\n"
         "  publish   sends numbered messages, and fails unless every subscriber gets each of\n"
         "            its own once, in each publisher's order\n"
         "  commands  repeats a step of commands, and times the round trips\n\n"
         "Prints \"started\" when the clock starts, then the figures as a line of JSON. An error\n"
         "reply or a closed connection fails the run. Options marked ... may be repeated.\n");
    for (size_t i = 0; i < COUNT_OF(definitions); i++) {
        static const char *const values[] = {"", "N", "TEXT", "TEXT..."};
        const struct definition *option = &definitions[i];
        printf("  --%s %-*s %s", option->name, 17 - (int)strlen(option->name), values[option->kind],
               option->help);
        if (option->kind == NUMBER)
            printf(" (%zu)", *(const size_t *)((const char *)&defaults + option->offset));
        putchar('\n');
    }
    exit(EXIT_SUCCESS);
}

static size_t parse_number(const struct definition *option, const char *text)
{
    int64_t number;
    if (slice_to_integer(slice_of(text), &number) < 0 || number < (int64_t)option->least ||
        number > (int64_t)option->most)
        errx(EXIT_USAGE, "--%s takes a number from %zu to %zu", option->name, option->least,
             option->most);
    return (size_t)number;
}

static void set(struct options *options, const struct definition *option, const char *text)
{
    void *field = (char *)options + option->offset;
    struct texts *texts = field;
    switch (option->kind) {
    case SWITCH:
        *(bool *)field = true;
        break;
    case NUMBER:
        *(size_t *)field = parse_number(option, text);
        break;
    case TEXT:
        *(const char **)field = text;
        break;
    case TEXTS:
        if (texts->count == OPTIONS_MAX_TEXTS)
            errx(EXIT_USAGE, "--%s is given more than %d times", option->name, OPTIONS_MAX_TEXTS);
        texts->items[texts->count++] = text;
        break;
    }
}

static void require(bool condition, const char *complaint)
{
    if (!condition)
        errx(EXIT_USAGE, "%s; see --help", complaint);
}

static void check(const struct options *options)
{
    bool publishes = strcmp(options->mode, "publish") == 0;
    bool needs_resp = !publishes || options->resp3 || options->shard || options->multi ||
                      options->resumable || options->patterns_match || options->password_file ||
                      options->tls_ca_file;

    require(publishes || strcmp(options->mode, "commands") == 0, "the mode is publish or commands");
    require(options->servers.count > 0, "--server is missing");
    require(publishes || options->commands.count > 0, "--command is missing");
    require(!publishes || options->clients <= STAMP_MAX_PUBLISHERS, "too many --clients publish");
    require(!options->nats || !needs_resp, "--nats does not go with the mode or another option");
    require(!options->patterns || options->pattern_forms.count > 0, "--patterns needs --pattern");
    require(!options->patterns_match || (options->patterns && options->pattern_forms.count == 1),
            "--patterns-match needs --patterns and one --pattern");
    require(!options->workers || options->worker_command, "--workers needs --worker-command");
    require(options->clients * options->pipeline * options->size <= GIB,
            "the clients' pipelines come to more than 1 GiB");
}

struct options options_parse(int count, char **arguments)
{
    struct option known[COUNT_OF(definitions) + 2] = {
        [COUNT_OF(definitions)] = {.name = "help", .val = 'h'}};
    for (size_t i = 0; i < COUNT_OF(definitions); i++)
        known[i] =
            (struct option){.name = definitions[i].name, .has_arg = definitions[i].kind != SWITCH};

    struct options options = defaults;
    int index = 0;
    for (int found; (found = getopt_long(count, arguments, "h", known, &index)) != -1;) {
        if (found == 'h')
            print_help();
        require(found == 0, "bad option");
        set(&options, &definitions[index], optarg);
    }
    require(optind == count - 1, "name one mode");
    options.mode = arguments[optind];
    check(&options);
    return options;
}
