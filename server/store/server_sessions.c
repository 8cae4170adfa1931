#include "server/store/server_sessions.h"

#include "common/memory.h"
#include "server/store/kept_responses.h"

static struct server_session *session_of(struct list *link)
{
    return CONTAINER_OF(link, struct server_session, link);
}

static struct server_request *request_of(struct list *session_link)
{
    return CONTAINER_OF(session_link, struct server_request, session_link);
}

static struct server_session *find_session(const struct server *server, uint64_t id)
{
    LIST_FOR_EACH (link, &server->sessions)
        if (session_of(link)->head.session == id)
            return session_of(link);
    return NULL;
}

bool sessions_is_open(const struct server *server, uint64_t id)
{
    return find_session(server, id) != NULL;
}

static uint64_t hash_request(const struct server_session *session, uint64_t number)
{
    return hash_number(session->head.session + number);
}

static struct server_request *find_request(const struct server *server,
                                           const struct server_session *session, uint64_t number)
{
    const struct map *map = &server->requests;
    for (struct map_slot *slot = map_first(map, hash_request(session, number)); slot;
         slot = map_next(map, slot)) {
        struct server_request *request = slot->value.pointer;
        if (request->session == session && request->is.number == number)
            return request;
    }
    return NULL;
}

void sessions_free_request(struct server *server, struct server_request *request)
{
    if (request->waiter)
        blocked_remove(&server->blocked, request->waiter);
    map_remove_pointer(&server->requests, hash_request(request->session, request->is.number),
                       request);
    list_remove(&request->link);
    list_remove(&request->session_link);
    blob_unref(request->blob);
    free(request);
}

static struct buffer *with_head(struct buffer *message)
{
    if (message->size == 0)
        buffer_extend(message, MESSAGE_HEAD_SIZE);
    return message;
}

/* Empties `message`. */
static void send_later(struct server *server, uint64_t peer, struct message_head head,
                       enum message_type type, struct buffer *message)
{
    head.type = (uint8_t)type;
    message_put_head(with_head(message)->data, head);
    *(struct server_outgoing *)ring_push(&server->outgoing) =
        (struct server_outgoing){peer, blob_from_buffer(message), server->last_proposal + 1,
                                 server->publications.last_serial};
}

void sessions_respond(struct server *server, struct server_session *session,
                      const struct wire_response *response, bool is_kept)
{
    struct buffer *message = is_kept ? &session->kept : &session->others;
    size_t size = message->size;
    message_put_response(with_head(message), response);
    if (is_kept)
        kept_responses_reserve(server->keyspace->records, message->size - size);
    server->gathered_size += response->replies.size;
}

static void seal(struct server *server, struct server_session *session)
{
    if (session->kept.size > 0) {
        struct slice responses = buffer_slice(&session->kept);
        slice_take(&responses, MESSAGE_HEAD_SIZE);
        kept_responses_put(server->keyspace->records, session->head.session, ++session->head.serial,
                           responses);
        send_later(server, session->peer, session->head, MESSAGE_RESPONSES, &session->kept);
    }
    struct message_head head = session->head;
    head.serial = 0;
    if (session->others.size > 0)
        send_later(server, session->peer, head, MESSAGE_RESPONSES, &session->others);
}

void sessions_seal(struct server *server)
{
    LIST_FOR_EACH (link, &server->sessions)
        seal(server, session_of(link));
}

void sessions_send_responses(struct server *server)
{
    for (struct server_outgoing *next;
         (next = ring_at(&server->outgoing, 0)) && next->proposal <= server->confirmed_proposal &&
         next->publication <= server->publications.settled_serial;
         ring_pop(&server->outgoing)) {
        server->options.send(server->options.context, next->peer, next->message);
        blob_unref(next->message);
    }
}

void sessions_drop_responses(struct server *server)
{
    for (size_t i = 0; i < server->outgoing.count; i++)
        blob_unref(((struct server_outgoing *)ring_at(&server->outgoing, i))->message);
    ring_fini(&server->outgoing);
}

/* Between turns, when it has no responses gathered. */
static void close_session(struct server *server, struct server_session *session)
{
    LIST_FOR_EACH (link, &session->requests)
        sessions_free_request(server, request_of(link));
    list_remove(&session->link);
    free(session);
}

void sessions_close_all(struct server *server)
{
    LIST_FOR_EACH (link, &server->sessions)
        close_session(server, session_of(link));
}

void sessions_on_open(struct server *server, uint64_t peer, struct message_head head,
                      struct slice body)
{
    struct records *records = server_begin(server)->records;
    struct server_session *session = find_session(server, head.session);
    struct buffer message = {0};
    if (session)
        close_session(server, session);
    if (!decode_u8(&(struct decoder){.rest = body}) &&
        !kept_session_exists(records, head.session)) {
        send_later(server, peer, head, MESSAGE_EXPIRED, &message);
        return;
    }

    session = NEW(struct server_session);
    *session = (struct server_session){.head = head, .peer = peer, .acknowledged = head.serial};
    list_init(&session->requests);
    list_append(&server->sessions, &session->link);
    kept_session_put(records, head.session, server->wall_us);
    kept_responses_delete(records, head.session, 0, head.serial);
    while (kept_responses_next(records, head.session, &session->head.serial, KEPT_MAX_SERIAL,
                               with_head(&message)))
        send_later(server, peer, session->head, MESSAGE_RESPONSES, &message);
    send_later(server, peer, session->head, MESSAGE_OPENED, &message);
}

static void add_request(struct server *server, struct server_session *session,
                        const struct wire_request *wire, struct blob *message)
{
    struct server_request *request = NEW(struct server_request);
    *request = (struct server_request){.session = session, .is = *wire, .blob = blob_ref(message)};
    list_append(&session->requests, &request->session_link);
    list_append(&server->runnable, &request->link);
    map_add(&server->requests, hash_request(session, wire->number),
            (union map_value){.pointer = request});
}

/* One that is blocked times out in this turn. Any other is still tried. */
static void cancel(struct server *server, struct server_request *request)
{
    request->is.flags &= ~(unsigned)REQUEST_MAY_BLOCK;
    if (request->waiter && !list_is_linked(&request->link)) {
        blocked_set_absent(&server->blocked, request->waiter, true);
        list_append(&server->runnable, &request->link);
    }
}

void sessions_on_requests(struct server *server, uint64_t peer, struct message_head head,
                          struct slice body, struct blob *message)
{
    struct server_session *session = find_session(server, head.session);
    if (!session || session->peer != peer)
        return;
    if (head.serial > session->acknowledged) {
        kept_responses_delete(server_begin(server)->records, head.session, 0, head.serial);
        session->acknowledged = head.serial;
    }
    for (struct wire_request wire; message_next_request(&body, &wire);) {
        struct server_request *known = find_request(server, session, wire.number);
        if (known && wire.flags & REQUEST_CANCEL)
            cancel(server, known);
        else if (!known && !(wire.flags & REQUEST_CANCEL))
            add_request(server, session, &wire, message);
    }
}

static uint64_t *find_absent(const struct server *server, uint64_t peer)
{
    for (size_t i = 0; i < server->absent_peers.count; i++)
        if (*(uint64_t *)ring_at(&server->absent_peers, i) == peer)
            return ring_at(&server->absent_peers, i);
    return NULL;
}

bool sessions_is_absent(const struct server *server, const struct server_session *session)
{
    return find_absent(server, session->peer) != NULL;
}

static void set_absent(struct server *server, struct server_session *session, bool is_absent)
{
    LIST_FOR_EACH (link, &session->requests) {
        struct server_request *request = request_of(link);
        if (request->waiter && request->is.flags & REQUEST_MAY_BLOCK)
            blocked_set_absent(&server->blocked, request->waiter, is_absent);
    }
}

void sessions_on_peer(struct server *server, uint64_t peer, enum peer_state state)
{
    uint64_t *absent = find_absent(server, peer);
    if (state == PEER_ABSENT && !absent) {
        *(uint64_t *)ring_push(&server->absent_peers) = peer;
    } else if (state != PEER_ABSENT && absent) {
        *absent = *(uint64_t *)ring_at(&server->absent_peers, 0);
        ring_pop(&server->absent_peers);
    }
    LIST_FOR_EACH (link, &server->sessions) {
        if (session_of(link)->peer == peer && state == PEER_GONE)
            close_session(server, session_of(link));
        else if (session_of(link)->peer == peer)
            set_absent(server, session_of(link), state == PEER_ABSENT);
    }
}
