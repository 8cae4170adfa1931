#include "server/admin/http.h"

#include <errno.h>
#include <microhttpd.h>
#include <string.h>

#include "common/clock.h"
#include "common/list.h"
#include "common/memory.h"

#define MAX_REQUEST_SIZE (32 * KIB)
#define MAX_SILENCE_S 5u
#define MAX_AGE_US (10 * SECOND_US)
#define PLAIN_TEXT "text/plain; charset=utf-8"

struct http {
    struct http_options options;
    struct MHD_Daemon *daemon;
    struct list visitors; /* oldest first; for the listening thread alone */
    size_t visitor_count;
};

struct visitor {
    struct list link;
    int fd;
    uint64_t arrived_us;
};

static const char *const common_headers[][2] = {
    {"Allow", "GET, HEAD"},
    {"Cache-Control", "no-store"},
    {"Connection", "close"},
    {"Content-Security-Policy",
     "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
     "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
     "require-trusted-types-for 'script'"},
    {"Cross-Origin-Resource-Policy", "same-origin"},
    {"Referrer-Policy", "no-referrer"},
    {"X-Content-Type-Options", "nosniff"},
};

void http_say(struct http_response *response, enum http_status status, const char *line)
{
    response->status = status;
    buffer_printf(&response->body, "%s\n", line);
}

static enum MHD_Result respond(struct MHD_Connection *connection, struct http_response *response)
{
    struct MHD_Response *reply = MHD_create_response_from_buffer_with_free_callback(
        response->body.size, response->body.data, free);
    CHECK(reply);
    MHD_add_response_header(reply, "Content-Type", response->content_type);
    for (size_t i = 0; i < COUNT_OF(common_headers); i++)
        MHD_add_response_header(reply, common_headers[i][0], common_headers[i][1]);
    /* A challenge to the page's own polls would open the browser's dialog at each of them. */
    if (response->status == HTTP_UNAUTHORIZED &&
        !MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "X-Requested-With"))
        MHD_add_response_header(reply, "WWW-Authenticate",
                                "Basic realm=\"fanbus\", charset=\"UTF-8\"");
    enum MHD_Result result = MHD_queue_response(connection, response->status, reply);
    MHD_destroy_response(reply);
    return result;
}

static void serve(struct http *http, struct MHD_Connection *connection, const char *path,
                  struct http_response *response)
{
    char *password = NULL;
    char *user = MHD_basic_auth_get_username_password(connection, &password);
    struct http_request request = {
        .path = path,
        .host = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Host"),
        .user = user,
        .password = password,
        .remote = address_from_socket(
            MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr),
    };
    http->options.serve(http->options.context, &request, response);
    MHD_free(user);
    MHD_free(password);
}

/* This comes once the headers are in. Responding now means that no body is ever read. */
static enum MHD_Result on_request(void *http, struct MHD_Connection *connection, const char *path,
                                  const char *method, const char *version UNUSED,
                                  const char *body UNUSED, size_t *body_size UNUSED,
                                  void **state UNUSED)
{
    struct http_response response = {.status = HTTP_OK, .content_type = PLAIN_TEXT};
    if (strcmp(method, "GET") == 0 || strcmp(method, "HEAD") == 0)
        serve(http, connection, path, &response);
    else
        http_say(&response, HTTP_METHOD_NOT_ALLOWED, "only GET and HEAD are served");
    return respond(connection, &response);
}

static void forget(struct http *http, struct visitor *visitor)
{
    http->visitor_count -= list_is_linked(&visitor->link);
    list_remove(&visitor->link);
}

/* The library only times silence, so connections that trickle could keep a probe out for ever. */
static void make_room(struct http *http, uint64_t now_us)
{
    LIST_FOR_EACH (link, &http->visitors) {
        struct visitor *oldest = CONTAINER_OF(link, struct visitor, link);
        if (http->visitor_count < http->options.max_connections / 4 * 3 &&
            now_us - oldest->arrived_us < MAX_AGE_US)
            return;
        shutdown(oldest->fd, SHUT_RDWR);
        forget(http, oldest);
    }
}

static void on_connection(void *context, struct MHD_Connection *connection, void **state,
                          enum MHD_ConnectionNotificationCode event)
{
    struct http *http = context;
    if (event == MHD_CONNECTION_NOTIFY_CLOSED) {
        forget(http, *state);
        free(*state);
        return;
    }
    struct visitor *visitor = *state = NEW(struct visitor);
    visitor->fd =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    visitor->arrived_us = clock_now_us();
    make_room(http, visitor->arrived_us);
    list_append(&http->visitors, &visitor->link);
    http->visitor_count++;
}

static struct MHD_Daemon *start_daemon(struct http *http)
{
    unsigned flags = MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ITC;
    struct MHD_OptionItem options[] = {
        {MHD_OPTION_LISTEN_SOCKET, http->options.socket.fd, NULL},
        {MHD_OPTION_CONNECTION_LIMIT, http->options.max_connections, NULL},
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, MAX_REQUEST_SIZE, NULL},
        {MHD_OPTION_CONNECTION_TIMEOUT, MAX_SILENCE_S, NULL},
        {MHD_OPTION_END, 0, NULL},
    };
    return MHD_start_daemon(flags, 0, NULL, NULL, on_request, http, MHD_OPTION_NOTIFY_CONNECTION,
                            on_connection, http, MHD_OPTION_ARRAY, options, MHD_OPTION_END);
}

struct http *http_new(const struct http_options *options)
{
    struct http *http = NEW(struct http);
    http->options = *options;
    list_init(&http->visitors);
    http->daemon = start_daemon(http);
    if (http->daemon)
        return http;
    const char *cause = strerrordesc_np(errno);
    log_error(options->log, "cannot serve HTTP on %s: %s",
              address_format(&options->socket.address).text, cause);
    free(http);
    return NULL;
}

void http_free(struct http *http)
{
    if (http)
        MHD_stop_daemon(http->daemon);
    free(http);
}
