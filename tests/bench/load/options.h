/* The command line. `fanbus-load --help` explains each field. */
#pragma once

#include "common/base.h"

#define OPTIONS_MAX_TEXTS 32

struct texts {
    const char *items[OPTIONS_MAX_TEXTS];
    size_t count;
};

struct options {
    const char *mode;

    struct texts servers;
    const char *password_file;
    const char *tls_ca_file;
    bool nats;
    bool resp3;
    size_t milliseconds;
    size_t patience_ms;
    size_t clients;
    size_t pipeline;
    size_t size;
    bool hold;

    size_t subscribers;
    size_t channels;
    struct texts pattern_forms;
    size_t patterns;
    bool patterns_match;
    bool shard;
    bool multi;
    bool resumable;
    size_t rate;
    bool from_actual_send;

    struct texts commands;
    size_t range;
    size_t steps;
    size_t workers;
    const char *worker_command;
    const char *after;
};

/* Exits after --help or a mistake. The result points into `arguments`. */
struct options options_parse(int count, char **arguments);
