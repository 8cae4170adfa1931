#include "server/store/server.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "server/store/execute.h"
#include "server/store/kept_responses.h"
#include "server/store/keys/database.h"
#include "server/store/session_expiry.h"

/* In the units of keyspace_work(); a request counts as a little. */
#define TURN_WORK 16384
#define REQUEST_WORK 8
#define LEAST_UPKEEP_WORK 2048
#define MAX_KEPT_SCRATCH_SIZE MIB

void server_init(struct server *server, const struct server_options *options)
{
    *server = (struct server){.options = *options,
                              .absent_peers = RING_OF(uint64_t),
                              .outgoing = RING_OF(struct server_outgoing),
                              .room.budget = options->budget,
                              .may_have_garbage = true};
    list_init(&server->sessions);
    list_init(&server->runnable);
    list_init(&server->deferred);
    blocked_init(&server->blocked, options->key);
    publications_init(&server->publications);
}

static void free_scratch(struct server *server)
{
    free(server->arguments.each);
    server->arguments = (struct argument_list){0};
    buffer_fini(&server->replies);
    buffer_fini(&server->woken_replies);
}

void server_fini(struct server *server)
{
    sessions_drop_responses(server);
    sessions_close_all(server);
    keyspace_close(server->keyspace);
    free_scratch(server);
    ring_fini(&server->absent_peers);
    ring_fini(&server->outgoing);
    publications_fini(&server->publications);
}

static void on_ready(void *server, const struct key_name *name)
{
    blocked_on_ready(&((struct server *)server)->blocked, name);
}

void server_set_keyspace(struct server *server, struct keyspace *keyspace)
{
    server->keyspace = keyspace;
    if (!keyspace)
        return;
    keyspace->on_ready = on_ready;
    keyspace->context = server;
}

static void count_blocked(const struct server *server)
{
    if (server->options.budget)
        server->options.budget->in_store = server->blocked.memory;
}

static void set_epoch(struct server *server, uint64_t epoch, bool has_failed)
{
    sessions_drop_responses(server);
    server->confirmed_proposal = server->last_proposal;
    sessions_close_all(server);
    count_blocked(server);
    publications_fini(&server->publications);
    publications_init(&server->publications);
    server->epoch = epoch;
    server->sweep_us = 0;
    server->has_swept = false;
    server->options.on_epoch(server->options.context, epoch, has_failed);
}

static bool report_failure(const struct server *server, int result)
{
    if (result == -ENOENT)
        log_error(server->options.log, "cannot write the queue store: its files have been removed");
    else if (result < 0)
        log_error(server->options.log, "cannot write the queue store: %s", strerror(-result));
    /* No reply would be true. The next start finds out what is on the disk. */
    if (result == -ENOTRECOVERABLE && !server->options.propose)
        _exit(EXIT_FAILURE);
    return result < 0;
}

struct keyspace *server_begin(struct server *server)
{
    if (!server->is_in_transaction)
        keyspace_begin(server->keyspace);
    server->is_in_transaction = true;
    if (server->epoch != 0 && !server->publications.is_loaded) {
        struct slice epoch = {(const char *)&server->epoch, sizeof(server->epoch)};
        publications_load(&server->publications, server->keyspace->records,
                          hash_bytes(server->options.key, epoch));
    }
    return server->keyspace;
}

static void send_confirmed(struct server *server)
{
    for (struct blob *next;
         (next = publications_next(&server->publications, server->confirmed_proposal));
         blob_unref(next))
        server->options.publish(server->options.context, next);
    sessions_send_responses(server);
}

void server_confirm(struct server *server, uint64_t number)
{
    server->confirmed_proposal = MAX(server->confirmed_proposal, number);
    send_confirmed(server);
}

void server_on_published(struct server *server, uint64_t id)
{
    publications_settle(&server->publications, id);
    send_confirmed(server);
}

static void propose(struct server *server)
{
    struct buffer *changes = records_changes(server->keyspace->records);
    const struct server_outgoing *newest = ring_at(&server->outgoing, server->outgoing.count - 1);
    if (changes->size == 0 && (!newest || newest->proposal <= server->last_proposal))
        return;
    struct blob *blob = changes->size > 0 ? blob_from_buffer(changes) : NULL;
    server->options.propose(server->options.context, ++server->last_proposal, blob);
    blob_unref(blob);
}

/* The only copy has synced it already. */
static void release_turn(struct server *server)
{
    if (server->options.propose)
        propose(server);
    else
        server->confirmed_proposal = ++server->last_proposal;
    send_confirmed(server);
}

static void commit(struct server *server)
{
    if (!server->is_in_transaction)
        return;
    CHECK(server->keyspace);
    publications_seal(&server->publications, server->keyspace->records, server->last_proposal + 1,
                      server->wall_us);
    sessions_seal(server);
    server->is_in_transaction = false;
    int result = keyspace_commit(server->keyspace);
    count_blocked(server);
    server->gathered_size = 0;
    if (result == 0)
        release_turn(server);
    reservation_release(&server->room);
    if (server->replies.capacity + server->woken_replies.capacity +
            server->arguments.capacity * sizeof(struct slice) >
        MAX_KEPT_SCRATCH_SIZE)
        free_scratch(server);
    if (report_failure(server, result))
        set_epoch(server, 0, true);
}

void server_set_open(struct server *server, bool is_open)
{
    commit(server);
    set_epoch(server, is_open ? ++server->last_epoch : 0, false);
}

void server_on_message(struct server *server, uint64_t peer, struct blob *message, uint64_t wall_us)
{
    struct slice body = message->bytes;
    struct message_head head;
    if (!message_next_head(&body, &head) || head.epoch != server->epoch || server->epoch == 0 ||
        head.session == 0 || head.serial > KEPT_MAX_SERIAL / 2)
        return;
    server->wall_us = wall_us;
    if (head.type == MESSAGE_OPEN)
        sessions_on_open(server, peer, head, body);
    else if (head.type == MESSAGE_REQUESTS)
        sessions_on_requests(server, peer, head, body, message);
}

void server_on_peer(struct server *server, uint64_t peer, enum peer_state state)
{
    sessions_on_peer(server, peer, state);
    server->sweep_us = 0;
    count_blocked(server);
}

static bool has_requests(const struct server *server)
{
    return !list_is_empty(&server->runnable) || !list_is_empty(&server->blocked.ready);
}

static void run_requests(struct server *server)
{
    const struct keyspace *keyspace = server_begin(server);
    uint64_t start = keyspace_work(keyspace), work = start + TURN_WORK;
    execute_woken(server);
    struct list *link;
    while ((link = list_pop(&server->runnable))) {
        execute_request(server, CONTAINER_OF(link, struct server_request, link));
        work -= REQUEST_WORK;
        if (keyspace_work(keyspace) >= work || execute_should_commit(server))
            break;
    }
    server->may_have_garbage = true;
    server->last_work = MIN(keyspace_work(keyspace) - start, TURN_WORK);
}

/* Expiring and reclaiming each get as much time as the requests, so as to keep up with them. */
static void run_upkeep_and_requests(struct server *server)
{
    struct keyspace *keyspace = server->keyspace;
    keyspace->now_ms = (int64_t)(server->wall_us / MILLISECOND_US);
    if (databases_have_expired_keys(keyspace)) {
        databases_expire_keys(server_begin(server), LEAST_UPKEEP_WORK + 2 * server->last_work);
        server->may_have_garbage = true;
    }
    server->last_work = 0;
    if (has_requests(server))
        run_requests(server);
    if (server->may_have_garbage)
        server->may_have_garbage =
            garbage_collect(server_begin(server), LEAST_UPKEEP_WORK + server->last_work);
}

bool server_run_turn(struct server *server, uint64_t wall_us)
{
    server->wall_us = wall_us;
    if (server->started_us == 0)
        server->started_us = wall_us;
    if (server->keyspace && server->epoch != 0) {
        run_upkeep_and_requests(server);
        session_expiry_run(server);
    }
    commit(server);
    if (!list_is_empty(&server->deferred) && !server->may_have_garbage) {
        server->wants_checkpoint = true;
        list_splice(&server->runnable, &server->deferred);
    }
    return server->keyspace && server->epoch != 0 &&
           (has_requests(server) || server->may_have_garbage ||
            databases_have_expired_keys(server->keyspace));
}

int server_checkpoint(struct server *server)
{
    int result = records_checkpoint(server->keyspace->records);
    server->wants_checkpoint = false;
    report_failure(server, result);
    return result;
}
