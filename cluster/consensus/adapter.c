#include "cluster/consensus/adapter.h"

#include <errno.h>
#include <raft.h>

#include "common/memory.h"

_Static_assert(RAFT_VERSION_NUMBER == 2201, "the guards are for libraft 0.22.1");

struct adapter {
    struct raft raft;
    struct adapter_options options;
    struct wal *wal;
    struct log_position snapshot;
    struct configuration latest;
    uint64_t now_us;
    uint64_t led_us; /* when a leader was last heard */
    uint64_t commit;
    uint64_t stored;
};

/* An event, and what the library does not hand back with its update. */
struct step {
    struct raft_event event;
    const struct entry *entries; /* that it brings */
    uint64_t first;              /* their first index */
    bool is_stale;               /* it is an AppendEntries of an old term */
};

static void configuration_at(struct adapter *adapter, uint64_t index, struct configuration *found)
{
    while (index > adapter->snapshot.index &&
           wal_find(adapter->wal, index)->kind != ENTRY_CONFIGURATION)
        index--;
    *found = adapter->snapshot.configuration;
    struct slice data =
        index > adapter->snapshot.index ? wal_read(adapter->wal, index).data : SLICE("");
    if (data.size > 0)
        configuration_decode(found, &(struct decoder){.rest = data});
}

static struct raft_configuration convert_configuration(const struct configuration *configuration)
{
    struct raft_configuration converted;
    raft_configuration_init(&converted);
    for (size_t i = 0; i < configuration->count; i++) {
        const struct copy *copy = &configuration->copies[i];
        CHECK(raft_configuration_add(&converted, copy->id, copy->name,
                                     copy->is_voter ? RAFT_VOTER : RAFT_STANDBY) == 0);
    }
    return converted;
}

static struct raft_snapshot_metadata convert_position(const struct log_position *position)
{
    return (struct raft_snapshot_metadata){position->index, position->term,
                                           convert_configuration(&position->configuration),
                                           position->configuration.index};
}

/* The library reads no data but a configuration's, which is then the entry's batch. */
static struct raft_entry convert_entry(struct entry entry)
{
    if (entry.kind != ENTRY_CONFIGURATION)
        return (struct raft_entry){.term = entry.term, .type = RAFT_COMMAND};
    struct raft_entry converted = {.term = entry.term, .type = RAFT_CHANGE};
    struct configuration configuration;
    configuration_decode(&configuration, &(struct decoder){.rest = entry.data});
    struct raft_configuration theirs = convert_configuration(&configuration);
    CHECK(raft_configuration_encode(&theirs, &converted.buf) == 0);
    raft_configuration_close(&theirs);
    converted.batch = converted.buf.base;
    return converted;
}

/* The entries of one step share a batch, which either side may free. Only the first may be a
 * configuration. */
static void convert_entries(const struct entry *entries, size_t count, struct raft_entry *converted)
{
    for (size_t i = 0; i < count; i++) {
        converted[i] = convert_entry(entries[i]);
        if (!converted[0].batch)
            converted[0].batch = raft_malloc(1);
        converted[i].batch = converted[0].batch;
    }
}

static void convert_append_result(const struct step *step,
                                  const struct raft_append_entries_result *result,
                                  struct consensus_message *message)
{
    message->type = CONSENSUS_APPEND_RESULT;
    message->term = result->term;
    /* Guard 1: the answer to an old term has an index that was never set, which a leader that has
     * been elected again would count. */
    if (!step->is_stale) {
        message->index = result->last_log_index;
        message->number = result->rejected;
    }
}

static void convert_vote(const struct step *step, const struct raft_request_vote *vote,
                         struct consensus_message *message)
{
    message->type = CONSENSUS_VOTE;
    message->term = vote->term;
    message->index = vote->last_log_index;
    message->log_term = vote->last_log_term;
    message->flags = vote->pre_vote ? CONSENSUS_PRE_VOTE : 0;
    /* Guard 6: after a failed transfer, each retry would depose the leader. */
    if (vote->disrupt_leader && step->event.type != RAFT_TIMEOUT)
        message->flags |= CONSENSUS_DISRUPTS;
}

static void convert_vote_result(const struct adapter *adapter,
                                const struct raft_request_vote_result *result,
                                struct consensus_message *message)
{
    message->type = CONSENSUS_VOTE_RESULT;
    message->term = result->term;
    message->flags = (uint8_t)((result->pre_vote ? CONSENSUS_PRE_VOTE : 0) |
                               (result->vote_granted ? CONSENSUS_GRANTED : 0));
    /* Guard 4: a refusal echoes the asker's term, so that it would never learn ours. */
    if (result->pre_vote && !result->vote_granted)
        message->term = MAX(message->term, adapter->wal->term);
}

static void send_message(struct adapter *adapter, const struct step *step,
                         const struct raft_message *theirs)
{
    struct consensus_message message = {.to = theirs->server_id};
    size_t count = 0;
    switch (theirs->type) {
    case RAFT_APPEND_ENTRIES:
        message.type = CONSENSUS_APPEND;
        message.term = theirs->append_entries.term;
        message.index = theirs->append_entries.prev_log_index;
        message.log_term = theirs->append_entries.prev_log_term;
        message.number = theirs->append_entries.leader_commit;
        count = theirs->append_entries.n_entries;
        break;
    case RAFT_APPEND_ENTRIES_RESULT:
        convert_append_result(step, &theirs->append_entries_result, &message);
        break;
    case RAFT_REQUEST_VOTE:
        convert_vote(step, &theirs->request_vote, &message);
        break;
    case RAFT_REQUEST_VOTE_RESULT:
        convert_vote_result(adapter, &theirs->request_vote_result, &message);
        break;
    case RAFT_TIMEOUT_NOW:
        message.type = CONSENSUS_TIMEOUT_NOW;
        message.term = theirs->timeout_now.term;
        message.index = theirs->timeout_now.last_log_index;
        message.log_term = theirs->timeout_now.last_log_term;
        break;
    case RAFT_INSTALL_SNAPSHOT:
        message.type = CONSENSUS_LOG_START;
        message.term = theirs->install_snapshot.term;
        message.index = MIN(adapter->wal->first, adapter->snapshot.index);
    }
    adapter->options.send(adapter->options.context, &message, count);
}

/* With no entries in the step, it is the barrier that a new leader makes. */
static void append_entries(struct adapter *adapter, const struct step *step,
                           const struct raft_update *update)
{
    uint64_t index = update->entries.index;
    CHECK(index > adapter->commit);
    bool is_reconfigured = index <= adapter->latest.index;
    adapter->stored = MIN(adapter->stored, index - 1);
    for (unsigned i = 0; i < update->entries.n; i++, index++) {
        struct entry barrier = {update->entries.batch[i].term, ENTRY_BARRIER, SLICE("")};
        struct entry entry = step->entries ? step->entries[index - step->first] : barrier;
        is_reconfigured |= entry.kind == ENTRY_CONFIGURATION;
        wal_append(adapter->wal, index, entry);
    }
    raft_free(update->entries.batch[0].batch);
    if (is_reconfigured)
        configuration_at(adapter, wal_last(adapter->wal), &adapter->latest);
}

static int run_step(struct adapter *adapter, struct step *step)
{
    struct raft *raft = &adapter->raft;
    struct raft_update update;
    step->event.time = adapter->now_us / MILLISECOND_US;
    int result = raft_step(raft, &step->event, &update);
    if (result != 0)
        return result;
    if (update.flags & (RAFT_UPDATE_CURRENT_TERM | RAFT_UPDATE_VOTED_FOR)) {
        wal_set_term(adapter->wal, raft_current_term(raft), raft_voted_for(raft));
        wal_sync(adapter->wal);
    }
    if (update.flags & RAFT_UPDATE_ENTRIES)
        append_entries(adapter, step, &update);
    for (unsigned i = 0; update.flags & RAFT_UPDATE_MESSAGES && i < update.messages.n; i++)
        send_message(adapter, step, &update.messages.batch[i]);
    return 0;
}

static void commit_configuration(struct adapter *adapter, uint64_t index)
{
    struct configuration configuration;
    configuration_at(adapter, index, &configuration);
    struct step step = {
        .event = {.type = RAFT_CONFIGURATION,
                  .configuration = {configuration.index, convert_configuration(&configuration)}}};
    CHECK(run_step(adapter, &step) == 0);
}

static bool try_step(struct adapter *adapter, struct step step)
{
    if (run_step(adapter, &step) != 0)
        return false;
    /* Guard 7: the library's commit index can go back. */
    while (adapter->commit < raft_commit_index(&adapter->raft))
        if (wal_find(adapter->wal, ++adapter->commit)->kind == ENTRY_CONFIGURATION)
            commit_configuration(adapter, adapter->commit);
    return true;
}

static void take_step(struct adapter *adapter, struct step step)
{
    if (!try_step(adapter, step))
        wal_fail(adapter->wal, -EPROTO);
}

static void start(struct adapter *adapter)
{
    struct wal *wal = adapter->wal;
    size_t count = wal->places.count;
    struct raft_entry *entries = memory_new_zeroed(count + 1, sizeof(*entries));
    for (size_t i = 0; i < count; i++) {
        const struct wal_place *place = wal_find(wal, wal->first + i);
        entries[i] = convert_entry(place->kind == ENTRY_CONFIGURATION
                                       ? wal_read(wal, wal->first + i)
                                       : (struct entry){place->term, place->kind, SLICE("")});
    }
    struct raft_snapshot_metadata metadata = convert_position(&adapter->snapshot);
    struct step step = {.event = {.type = RAFT_START,
                                  .start = {wal->term, wal->vote, &metadata, wal->first, entries,
                                            (unsigned)count}}};
    CHECK(run_step(adapter, &step) == 0);
    for (size_t i = 0; i < count; i++)
        raft_free(entries[i].batch);
    free(entries);
}

struct adapter *adapter_new(const struct adapter_options *options)
{
    struct adapter *adapter = NEW(struct adapter);
    adapter->options = *options;
    adapter->wal = options->wal;
    adapter->snapshot = *options->snapshot;
    adapter->now_us = options->now_us;
    adapter->commit = adapter->snapshot.index;
    adapter->stored = wal_last(adapter->wal);
    configuration_at(adapter, adapter->stored, &adapter->latest);

    struct raft *raft = &adapter->raft;
    CHECK(raft_init(raft, NULL, NULL, adapter->wal->id, adapter->wal->name) == 0);
    raft->tracer = NULL;
    raft_seed(raft, options->seed);
    raft_set_pre_vote(raft, true);
    raft_set_heartbeat_timeout(raft, ADAPTER_HEARTBEAT_US / MILLISECOND_US);
    raft_set_install_snapshot_timeout(raft, SECOND_US / MILLISECOND_US);
    raft_set_max_inflight_entries(raft, ADAPTER_MAX_ENTRIES_IN_FLIGHT);
    start(adapter);
    return adapter;
}

void adapter_free(struct adapter *adapter)
{
    if (adapter)
        raft_close(&adapter->raft, NULL);
    free(adapter);
}

void adapter_set_time(struct adapter *adapter, uint64_t now_us)
{
    adapter->now_us = now_us;
}

void adapter_set_election_timeout(struct adapter *adapter, uint64_t timeout_us)
{
    if (adapter->raft.election_timeout != timeout_us / MILLISECOND_US)
        raft_set_election_timeout(&adapter->raft, (unsigned)(timeout_us / MILLISECOND_US));
}

uint64_t adapter_deadline_us(const struct adapter *adapter)
{
    return raft_timeout(&adapter->raft) * MILLISECOND_US;
}

void adapter_tick(struct adapter *adapter)
{
    if (adapter->now_us >= adapter_deadline_us(adapter))
        take_step(adapter, (struct step){.event.type = RAFT_TIMEOUT});
}

static void receive(struct adapter *adapter, uint64_t from, struct raft_message message,
                    struct step step)
{
    message.server_id = from;
    message.server_address = "";
    step.event = (struct raft_event){.type = RAFT_RECEIVE, .receive = {&message}};
    take_step(adapter, step);
}

static uint64_t term_at(const struct adapter *adapter, uint64_t index)
{
    return index == adapter->snapshot.index ? adapter->snapshot.term
                                            : wal_term_at(adapter->wal, index);
}

/* Returns how many entries it has taken off `rest`. */
static size_t take_entries(struct slice *rest, struct entry *entries)
{
    size_t count = 0;
    struct slice after = *rest;
    /* Guard 9: a configuration gets the index of its message's first entry. */
    while (count < ADAPTER_MAX_ENTRIES_IN_FLIGHT && entry_next(&after, &entries[count]) &&
           (count == 0 || entries[count].kind != ENTRY_CONFIGURATION)) {
        *rest = after;
        count++;
    }
    return count;
}

/* Steps the first few entries, and moves `message` on to the others. */
static void receive_some_entries(struct adapter *adapter, struct consensus_message *message)
{
    struct entry entries[ADAPTER_MAX_ENTRIES_IN_FLIGHT];
    struct raft_entry converted[ADAPTER_MAX_ENTRIES_IN_FLIGHT];
    size_t count = take_entries(&message->data, entries);
    bool is_stale = message->term < adapter->wal->term;
    if (!is_stale)
        adapter->led_us = adapter->now_us;
    convert_entries(entries, count, converted);

    /* Guard 10: a new configuration proves the one before it committed. Unless the library is told,
     * it would roll back past that one. */
    if (count > 0 && entries[0].kind == ENTRY_CONFIGURATION && !is_stale &&
        term_at(adapter, message->index) == message->log_term)
        commit_configuration(adapter, message->index);
    receive(adapter, message->from,
            (struct raft_message){.type = RAFT_APPEND_ENTRIES,
                                  .append_entries = {0, message->term, message->index,
                                                     message->log_term, message->number, converted,
                                                     (unsigned)count}},
            (struct step){.entries = entries, .first = message->index + 1, .is_stale = is_stale});
    message->index += count;
    message->log_term = count > 0 ? entries[count - 1].term : 0;
}

static void receive_entries(struct adapter *adapter, struct consensus_message message)
{
    /* Guard 2: entries that the snapshot covers would overwrite committed ones. */
    if (message.term >= adapter->wal->term && message.index < adapter->snapshot.index) {
        for (struct entry covered;
             message.index < adapter->snapshot.index && entry_next(&message.data, &covered);)
            message.index++;
        message.index = adapter->snapshot.index;
        message.log_term = adapter->snapshot.term;
    }
    do
        receive_some_entries(adapter, &message);
    while (message.data.size > 0 && adapter->wal->error == 0);
}

static void receive_append_result(struct adapter *adapter, const struct consensus_message *message)
{
    struct raft_append_entries_result result = {
        .term = message->term, .rejected = message->number, .last_log_index = message->index};
    /* Guard 3: a late refusal would take the next index below the match. */
    if (result.rejected > 0 && result.term == adapter->wal->term) {
        uint64_t match = adapter_match(adapter, message->from);
        if (result.rejected <= match)
            return;
        result.last_log_index = MAX(result.last_log_index, match);
    }
    receive(adapter, message->from,
            (struct raft_message){RAFT_APPEND_ENTRIES_RESULT, .append_entries_result = result},
            (struct step){0});
}

/* NULL unless this copy is a standby, as far as it knows. */
static struct raft_server *find_own_standby(const struct adapter *adapter)
{
    const struct raft_configuration *configuration = &adapter->raft.configuration;
    for (unsigned i = 0; i < configuration->n; i++)
        if (configuration->servers[i].id == adapter->wal->id &&
            configuration->servers[i].role != RAFT_VOTER)
            return &configuration->servers[i];
    return NULL;
}

static void receive_vote(struct adapter *adapter, const struct consensus_message *message)
{
    struct raft_request_vote vote = {2,
                                     message->term,
                                     message->from,
                                     message->index,
                                     message->log_term,
                                     message->flags & CONSENSUS_DISRUPTS,
                                     message->flags & CONSENSUS_PRE_VOTE};
    /* Guard 11: a copy that has not heard of its promotion would refuse, as a standby and
     * because a standby never forgets its leader. It is for the candidate to know whose votes
     * count. */
    struct raft_server *standby = find_own_standby(adapter);
    if (standby) {
        standby->role = RAFT_VOTER;
        vote.disrupt_leader |=
            adapter->now_us > adapter->led_us + adapter->raft.election_timeout * MILLISECOND_US;
    }
    receive(adapter, message->from, (struct raft_message){RAFT_REQUEST_VOTE, .request_vote = vote},
            (struct step){0});
    if (standby)
        standby->role = RAFT_STANDBY;
}

static void receive_vote_result(struct adapter *adapter, const struct consensus_message *message)
{
    struct raft_request_vote_result result = {.version = 2,
                                              .term = message->term,
                                              .vote_granted = message->flags & CONSENSUS_GRANTED,
                                              .pre_vote = message->flags & CONSENSUS_PRE_VOTE};
    /* Guard 5: the library reads a candidate's fields of a union, in any state. */
    if (raft_state(&adapter->raft) == RAFT_CANDIDATE)
        receive(adapter, message->from,
                (struct raft_message){RAFT_REQUEST_VOTE_RESULT, .request_vote_result = result},
                (struct step){0});
}

static void receive_timeout_now(struct adapter *adapter, const struct consensus_message *message)
{
    struct raft_timeout_now order = {0, message->term, message->index, message->log_term};
    receive(adapter, message->from, (struct raft_message){RAFT_TIMEOUT_NOW, .timeout_now = order},
            (struct step){0});
}

void adapter_receive(struct adapter *adapter, const struct consensus_message *message)
{
    switch (message->type) {
    case CONSENSUS_APPEND:
        receive_entries(adapter, *message);
        break;
    case CONSENSUS_LOG_START:
        /* As a heartbeat that is sure to match, so that the leader learns how far we have got. That
         * is what adapter_needs_refill() goes by. */
        receive_entries(adapter,
                        (struct consensus_message){.term = message->term,
                                                   .index = adapter->commit,
                                                   .log_term = term_at(adapter, adapter->commit),
                                                   .from = message->from,
                                                   .data = SLICE("")});
        break;
    case CONSENSUS_APPEND_RESULT:
        receive_append_result(adapter, message);
        break;
    case CONSENSUS_VOTE:
        receive_vote(adapter, message);
        break;
    case CONSENSUS_VOTE_RESULT:
        receive_vote_result(adapter, message);
        break;
    case CONSENSUS_TIMEOUT_NOW:
        receive_timeout_now(adapter, message);
        break;
    default:
        break;
    }
}

bool adapter_needs_refill(const struct adapter *adapter, const struct consensus_message *message)
{
    return message->type == CONSENSUS_LOG_START && message->term >= adapter->wal->term &&
           message->index > adapter->commit;
}

void adapter_sync(struct adapter *adapter)
{
    if (adapter->stored == wal_last(adapter->wal) || wal_sync(adapter->wal) < 0)
        return;
    adapter->stored = wal_last(adapter->wal);
    take_step(adapter, (struct step){.event = {.type = RAFT_PERSISTED_ENTRIES,
                                               .persisted_entries = {adapter->stored}}});
}

bool adapter_submit(struct adapter *adapter, enum entry_kind kind, struct slice data)
{
    struct entry entry = {adapter->wal->term, kind, data};
    struct raft_entry converted;
    convert_entries(&entry, 1, &converted);
    if (try_step(adapter, (struct step){.event = {.type = RAFT_SUBMIT, .submit = {&converted, 1}},
                                        .entries = &entry,
                                        .first = wal_last(adapter->wal) + 1}))
        return true;
    raft_free(converted.batch);
    return false;
}

/* Also guard 11: a copy that has not heard of its promotion never stands. So the voters that stay,
 * and have the last change, must be a majority before and after. The leader must be among them. */
static bool keeps_majority(const struct adapter *adapter, const struct configuration *next)
{
    const struct configuration *latest = &adapter->latest;
    size_t sure = 0;
    for (size_t i = 0; i < latest->count; i++)
        sure += latest->copies[i].is_voter && configuration_has_voter(next, latest->copies[i].id) &&
                adapter_match(adapter, latest->copies[i].id) >= latest->index;
    return configuration_has_voter(next, adapter->wal->id) &&
           2 * sure > MAX(configuration_count_voters(latest), configuration_count_voters(next));
}

bool adapter_reconfigure(struct adapter *adapter, const struct configuration *next)
{
    /* Guard 8: a sole voter would elect itself again in the same term. */
    if (configuration_count_voters(next) < 2)
        return false;
    /* Guard 12: an earlier leader's change may be under way, until one of our entries commits. */
    if (term_at(adapter, adapter->commit) != adapter->wal->term || !keeps_majority(adapter, next))
        return false;
    struct configuration indexed = *next;
    struct buffer data = {0};
    indexed.index = wal_last(adapter->wal) + 1;
    configuration_encode(&indexed, &data);
    bool is_submitted = adapter_submit(adapter, ENTRY_CONFIGURATION, buffer_slice(&data));
    buffer_fini(&data);
    return is_submitted;
}

bool adapter_transfer(struct adapter *adapter, uint64_t id)
{
    return try_step(adapter, (struct step){.event = {.type = RAFT_TRANSFER, .transfer = {id}}});
}

void adapter_compact(struct adapter *adapter, const struct log_position *snapshot, uint64_t first)
{
    CHECK(snapshot->index >= adapter->snapshot.index && snapshot->index <= adapter->commit);
    first = MAX(adapter->wal->first, MIN(first, snapshot->index + 1));
    if (snapshot->index == adapter->snapshot.index && first == adapter->wal->first)
        return;
    adapter->snapshot = *snapshot;
    take_step(adapter,
              (struct step){.event = {.type = RAFT_SNAPSHOT,
                                      .snapshot = {convert_position(snapshot),
                                                   (unsigned)(snapshot->index + 1 - first)}}});
    wal_compact(adapter->wal, first);
}

uint64_t adapter_committed(const struct adapter *adapter)
{
    return MIN(adapter->commit, adapter->stored);
}

uint64_t adapter_leader(struct adapter *adapter)
{
    raft_id id;
    const char *address;
    if (raft_state(&adapter->raft) == RAFT_LEADER)
        return adapter->wal->id;
    raft_leader(&adapter->raft, &id, &address);
    return id;
}

const struct configuration *adapter_configuration(const struct adapter *adapter)
{
    return &adapter->latest;
}

uint64_t adapter_match(const struct adapter *adapter, uint64_t id)
{
    raft_index match;
    return raft_match_index(&adapter->raft, id, &match) == 0 ? match : 0;
}
