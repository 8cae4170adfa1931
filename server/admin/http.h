/* A small read-only HTTP server, on libmicrohttpd's threads: one listens, and each connection has
 * its own for its single request, so that a request that waits holds up no other. */
#pragma once

#include "common/buffer.h"
#include "server/net/bind_list.h"

enum http_status {
    HTTP_OK = 200,
    HTTP_UNAUTHORIZED = 401, /* asks for Basic credentials */
    HTTP_FORBIDDEN = 403,
    HTTP_NOT_FOUND = 404,
    HTTP_METHOD_NOT_ALLOWED = 405,
    HTTP_TOO_MANY_REQUESTS = 429,
    HTTP_UNAVAILABLE = 503,
};

/* A GET or a HEAD. */
struct http_request {
    const char *path;
    const char *host; /* these three are NULL when not given */
    const char *user;
    const char *password;
    struct address remote;
};

/* It starts as an empty plain text, with HTTP_OK. */
struct http_response {
    enum http_status status;
    const char *content_type;
    struct buffer body;
};

/* Responds with one line of text. */
void http_say(struct http_response *response, enum http_status status, const char *line);

struct http_options {
    struct bound_socket socket; /* the server takes it over */
    unsigned max_connections;
    struct log *log;
    /* Called on several threads at once. */
    void (*serve)(void *context, const struct http_request *request,
                  struct http_response *response);
    void *context;
};

/* Logs the cause and returns NULL if it cannot start. */
struct http *http_new(const struct http_options *options);

/* Waits for the calls of `serve` that are under way. Accepts NULL. */
void http_free(struct http *http);
