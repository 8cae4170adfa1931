#include "server/store/session.h"

#include "common/hash.h"

#define SWEEP_US (50 * MILLISECOND_US)
#define FULL_MESSAGE_SIZE MIB
/* Less waits for the next request, since the acknowledgement costs the store a commit. */
#define PROMPTLY_ACKNOWLEDGED_SIZE (16 * KIB)

static struct store_request *request_of(struct list *link)
{
    return CONTAINER_OF(link, struct store_request, link);
}

void session_init(struct session *session, const struct session_options *options, uint64_t now_us)
{
    *session = (struct session){.options = *options, .is_new = true, .unready_us = now_us};
    list_init(&session->waiting);
    list_init(&session->sent);
}

static void take_off(struct session *session, struct store_request *request)
{
    list_remove(&request->link);
    if (request->number != 0)
        map_remove_pointer(&session->by_number, hash_number(request->number), request);
    request->number = 0;
}

static void lose_all(struct session *session, struct list *requests)
{
    while (!list_is_empty(requests)) {
        struct store_request *request = request_of(requests->next);
        take_off(session, request);
        request->handlers->on_lost(request);
    }
}

void session_abort(struct session *session)
{
    lose_all(session, &session->sent);
    lose_all(session, &session->waiting);
    buffer_fini(&session->cancels);
}

bool session_is_idle(const struct session *session)
{
    return list_is_empty(&session->waiting) && list_is_empty(&session->sent);
}

bool session_needs_ticks(const struct session *session)
{
    return session->route.state != ROUTE_READY && !session_is_idle(session);
}

/* Those are at the end. */
static bool has_undelayed(const struct session *session)
{
    return !list_is_empty(&session->waiting) && !request_of(session->waiting.previous)->was_delayed;
}

bool session_has_work(const struct session *session)
{
    if (session->route.state != ROUTE_READY)
        return has_undelayed(session);
    if (session->stage == SESSION_CLOSED)
        return !session_is_idle(session);
    return session->stage == SESSION_OPEN &&
           (!list_is_empty(&session->waiting) || session->cancels.size > 0 ||
            session->unacknowledged_size >= PROMPTLY_ACKNOWLEDGED_SIZE);
}

void session_submit(struct session *session, struct store_request *request)
{
    request->was_delayed = false;
    list_append(&session->waiting, &request->link);
}

void session_submit_first(struct session *session, struct store_request *request)
{
    request->was_delayed = false;
    list_append(session->waiting.next, &request->link);
}

const struct store_request *session_first_waiting(const struct session *session)
{
    return list_is_empty(&session->waiting) ? NULL : request_of(session->waiting.next);
}

void session_withdraw(struct store_request *request)
{
    CHECK(request->number == 0);
    list_remove(&request->link);
}

void session_abandon(struct session *session, struct store_request *request)
{
    take_off(session, request);
}

void session_cancel(struct session *session, const struct store_request *request)
{
    if (request->number != 0 && session->stage == SESSION_OPEN)
        message_put_request(&session->cancels, &(struct wire_request){.number = request->number,
                                                                      .flags = REQUEST_CANCEL});
}

void session_set_route(struct session *session, const struct route *route, uint64_t now_us)
{
    if (route->id != session->route.id) {
        session->stage = SESSION_CLOSED;
        buffer_fini(&session->cancels);
    }
    if (route->state != session->route.state)
        session->swept_us = 0;
    if (session->route.state == ROUTE_READY)
        session->unready_us = now_us;
    session->route = *route;
}

static struct store_request *find_sent(const struct session *session, uint64_t number)
{
    const struct map *map = &session->by_number;
    for (struct map_slot *slot = map_first(map, hash_number(number)); slot;
         slot = map_next(map, slot))
        if (((struct store_request *)slot->value.pointer)->number == number)
            return slot->value.pointer;
    return NULL;
}

static void on_responses(struct session *session, uint64_t serial, struct slice responses)
{
    /* What an earlier route had under way may repeat kept responses, or follow some that were lost.
     */
    if (serial != 0 ? serial != session->serial + 1 : session->stage != SESSION_OPEN)
        return;
    if (serial != 0) {
        session->serial = serial;
        session->unacknowledged_size += responses.size;
    }
    for (struct wire_response response; message_next_response(&responses, &response);) {
        struct store_request *request = find_sent(session, response.number);
        if (request && !(response.flags & RESPONSE_BLOCKED))
            take_off(session, request);
        if (request)
            request->handlers->on_response(request, &response);
    }
}

/* Whatever still has no response has changed nothing, and goes first. */
static void on_opened(struct session *session)
{
    session->stage = SESSION_OPEN;
    session->is_new = false;
    while (!list_is_empty(&session->sent)) {
        struct store_request *request = request_of(session->sent.previous);
        take_off(session, request);
        request->was_delayed = true;
        list_append(session->waiting.next, &request->link);
    }
}

static void on_expired(struct session *session)
{
    session->stage = SESSION_CLOSED;
    session->is_new = true;
    session->options.id++;
    session->serial = 0;
    lose_all(session, &session->sent);
}

void session_on_message(struct session *session, struct slice message)
{
    struct message_head head;
    if (!message_next_head(&message, &head) || head.session != session->options.id ||
        head.epoch != session->route.epoch)
        return;
    if (head.type == MESSAGE_RESPONSES)
        on_responses(session, head.serial, message);
    else if (head.type == MESSAGE_OPENED && session->stage == SESSION_OPENING &&
             head.serial == session->serial)
        on_opened(session);
    else if (head.type == MESSAGE_EXPIRED && session->stage == SESSION_OPENING)
        on_expired(session);
}

/* `message` begins with room for the head, and is emptied. */
static void send_message(struct session *session, enum message_type type, struct buffer *message)
{
    const struct session_options *options = &session->options;
    message_put_head(message->data,
                     (struct message_head){(uint8_t)type, options->worker, options->id,
                                           session->route.epoch, session->serial});
    session->unacknowledged_size = 0;
    struct blob *blob = blob_from_buffer(message);
    options->send(options->context, session->route.id, blob);
    blob_unref(blob);
}

static void add_requests(struct session *session, struct buffer *message)
{
    buffer_append(message, buffer_slice(&session->cancels));
    buffer_fini(&session->cancels);
    for (struct list *link;
         message->size < FULL_MESSAGE_SIZE && (link = list_pop(&session->waiting));) {
        struct store_request *request = request_of(link);
        struct wire_request wire = {.globs = SLICE("")};
        if (!request->handlers->fill(request, &wire))
            continue;
        wire.number = request->number = ++session->last_number;
        message_put_request(message, &wire);
        list_append(&session->sent, link);
        map_add(&session->by_number, hash_number(wire.number),
                (union map_value){.pointer = request});
    }
}

/* From `first` to the end of the list. */
static void tell_outage(struct list *requests, struct list *first, const struct outage *outage)
{
    for (struct list *link = first, *next; link != requests; link = next) {
        struct store_request *request = request_of(link);
        next = link->next;
        request->was_delayed = true;
        if (request->handlers->on_outage)
            request->handlers->on_outage(request, outage);
    }
}

static void sweep(struct session *session, uint64_t now_us)
{
    struct outage outage = {session->route.error, session->route.state == ROUTE_REFUSED,
                            now_us - session->unready_us >= SESSION_PATIENCE_US};
    struct list *first;
    if (now_us - session->swept_us >= SWEEP_US) {
        session->swept_us = now_us;
        tell_outage(&session->sent, session->sent.next, &outage);
        first = session->waiting.next;
    } else {
        for (first = &session->waiting;
             first->previous != &session->waiting && !request_of(first->previous)->was_delayed;)
            first = first->previous;
    }
    tell_outage(&session->waiting, first, &outage);
}

void session_advance(struct session *session, uint64_t now_us)
{
    if (session->route.state != ROUTE_READY) {
        sweep(session, now_us);
        return;
    }
    if (!session_has_work(session))
        return;
    struct buffer message = {0};
    buffer_extend(&message, MESSAGE_HEAD_SIZE);
    if (session->stage == SESSION_CLOSED) {
        session->stage = SESSION_OPENING;
        encode_u8(&message, session->is_new);
        send_message(session, MESSAGE_OPEN, &message);
    } else {
        add_requests(session, &message);
        send_message(session, MESSAGE_REQUESTS, &message);
    }
}
