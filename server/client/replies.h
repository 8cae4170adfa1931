/* A client's replies leave in the order of its commands, whoever produces them and whenever.
 *
 * A handler either writes its reply now, or defers it and has it completed later. A reply that is
 * ready waits in the client's queue for as long as an earlier one is pending. */
#pragma once

#include "server/client/client.h"

/* Follows a pending reply on its way. */
struct reply_watcher {
    /* The commands that the reply is to answer so far have gone to the store. */
    void (*on_sent)(struct reply_watcher *watcher);
    /* It is the owner's again. */
    void (*on_complete)(struct reply_watcher *watcher, struct client *client);
};

/* A place in the queue. */
struct pending_reply {
    struct pending_reply *next;
    struct client *client;
    enum protocol protocol;
    bool is_muted;
    bool is_ready;
    struct buffer bytes;
    struct reply_watcher *watcher; /* may be NULL */
};

static inline bool replies_are_muted(const struct client *client)
{
    return client->reply_mode == REPLIES_OFF || client->reply_mode == REPLIES_SKIP_THIS;
}

/* Where the running command writes the confirmations that are sent even with CLIENT REPLY OFF. */
static inline struct reply replies_unmuted(struct client *client)
{
    return (struct reply){&client->set->reply, client->protocol};
}

/* Where it writes its reply. */
static inline struct reply replies_now(struct client *client)
{
    struct client_set *set = client->set;
    return (struct reply){replies_are_muted(client) ? &set->muted_reply : &set->reply,
                          client->protocol};
}

/* Sends or queues what has been written there. */
void replies_commit(struct client *client);

/* Keeps the running command's place. Write the reply to replies_begin(), and then complete it,
 * which may free the client. Replies can be completed in any order. */
struct pending_reply *replies_defer(struct client *client);
struct reply replies_begin(const struct pending_reply *pending);
void replies_complete(struct pending_reply *pending);

/* For the watcher of the last pending reply. */
void replies_note_sent(const struct client *client);

/* Whether the running command's reply can be made part of `pending`. */
static inline bool replies_can_extend(const struct client *client,
                                      const struct pending_reply *pending)
{
    return client->replies.last == pending && pending->protocol == client->protocol &&
           !pending->is_muted && client->reply_mode == REPLIES_ON;
}

/* Makes the queue leave as one reply, once nothing in it is pending. Something must be. Until then
 * messages for the client must go to replies_hold_message(), and they follow it. */
void replies_cork(struct client *client);
void replies_hold_message(struct client *client, struct slice head, struct slice body);
