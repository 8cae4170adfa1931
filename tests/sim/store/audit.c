#include "tests/sim/store/audit.h"

#include <inttypes.h>
#include <xxhash.h>

#include "cluster/consensus/message.h"
#include "common/memory.h"
#include "tests/sim/store/process.h"

/* What one copy has told others, under one id. */
struct promises {
    uint64_t id;
    uint64_t term;
    uint64_t vote;
    uint64_t acknowledged; /* in that term */
};

/* Something of which there may be only one version. */
struct fact {
    uint64_t group;
    uint64_t number;
    uint64_t version;
};

struct audit {
    struct world *world;
    struct ring copies;    /* of promises */
    struct ring leaders;   /* a fact for each term */
    struct ring positions; /* and for each index */
};

struct audit *audit_new(struct world *world)
{
    struct audit *audit = NEW(struct audit);
    *audit =
        (struct audit){world, RING_OF(struct promises), RING_OF(struct fact), RING_OF(struct fact)};
    return audit;
}

void audit_free(struct audit *audit)
{
    ring_fini(&audit->copies);
    ring_fini(&audit->leaders);
    ring_fini(&audit->positions);
    free(audit);
}

/* Returns false if it contradicts an earlier one. */
static bool establish(struct ring *facts, struct fact fact)
{
    for (size_t i = facts->count; i-- > 0;) {
        const struct fact *known = ring_at(facts, i);
        if (known->group == fact.group && known->number == fact.number)
            return known->version == fact.version;
    }
    *(struct fact *)ring_push(facts) = fact;
    return true;
}

static struct promises *find_promises(struct audit *audit, uint64_t id)
{
    struct promises *found;
    for (size_t i = 0; (found = ring_at(&audit->copies, i)); i++)
        if (found->id == id)
            return found;
    found = ring_push(&audit->copies);
    *found = (struct promises){.id = id};
    return found;
}

static void check_vote(const struct host *host, struct promises *promises, uint64_t vote)
{
    if (promises->vote != 0 && promises->vote != vote)
        world_fail(host->world, "vote: %s gives two in term %" PRIu64, host->name, promises->term);
    promises->vote = vote;
}

static void check_holds(const struct host *host, const struct promises *promises, uint64_t last)
{
    if (last < promises->acknowledged)
        world_fail(host->world, "durability: %s has acknowledged entry %" PRIu64 ", and lacks it",
                   host->name, promises->acknowledged);
}

static void check_raft_message(const struct host *host, struct promises *promises,
                               const struct consensus_message *message)
{
    struct audit *audit = host->world->audit;
    bool is_real_vote = !(message->flags & CONSENSUS_PRE_VOTE);
    switch (message->type) {
    case CONSENSUS_APPEND:
        if (!establish(&audit->leaders,
                       (struct fact){message->group, message->term, message->from}))
            world_fail(host->world, "vote: term %" PRIu64 " has two leaders", message->term);
        break;
    case CONSENSUS_APPEND_RESULT:
        if (message->number != 0)
            check_holds(host, promises, message->number - 1);
        else
            promises->acknowledged = MAX(promises->acknowledged, message->index);
        break;
    case CONSENSUS_VOTE:
        check_holds(host, promises, message->index);
        if (is_real_vote)
            check_vote(host, promises, message->from);
        break;
    case CONSENSUS_VOTE_RESULT:
        if (is_real_vote && message->flags & CONSENSUS_GRANTED)
            check_vote(host, promises, message->to);
        break;
    default:
        break;
    }
}

static void trace_message(const struct host *host, const struct consensus_message *message)
{
    static const char *const names[] = {
        "",     "append", "result",       "vote",    "vote result",  "timeout now", "log start",
        "ping", "pong",   "pull records", "records", "pull changes", "changes"};
    const char *to = "?";
    FOR_EACH_HOST (other, host->world, ALL_HOSTS)
        if (other->process && process_copy(other->process)->id == message->to)
            to = other->name;
    host_trace(host,
               "-> %s %s: flags %u, term %" PRIu64 ", index %" PRIu64 ", log term %" PRIu64
               ", number %" PRIu64 ", %zu bytes",
               to, names[message->type], message->flags, message->term, message->index,
               message->log_term, message->number, message->data.size);
}

void audit_message(struct host *host, struct slice bytes)
{
    struct consensus_message message;
    if (!consensus_message_decode(&message, bytes))
        world_fail(host->world, "error: %s sends a malformed message", host->name);
    if (host->world->is_tracing)
        trace_message(host, &message);
    struct promises *promises = find_promises(host->world->audit, message.from);
    /* A leader may hold these back for a moment, and lose office meanwhile. */
    bool may_be_late = message.type == CONSENSUS_APPEND || message.type == CONSENSUS_PING;
    if (message.current_term < promises->term && !may_be_late)
        world_fail(host->world, "vote: %s has forgotten term %" PRIu64, host->name, promises->term);
    if (message.current_term > promises->term)
        *promises = (struct promises){.id = message.from, .term = message.current_term};
    check_raft_message(host, promises, &message);
}

void audit_position(struct host *host, struct slice bytes, uint64_t digest)
{
    struct log_position position;
    CHECK(log_position_decode(&position, bytes));
    struct fact fact = {position.group, position.index,
                        XXH3_64bits_withSeed(bytes.data, bytes.size, digest)};
    if (!establish(&host->world->audit->positions, fact))
        world_fail(host->world, "copies: %s differs from another at entry %" PRIu64, host->name,
                   position.index);
}
