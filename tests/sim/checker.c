#include "tests/sim/checker.h"

#include <inttypes.h>

#include "tests/sim/network.h"
#include "tests/testing.h"

/* What the network and the loop may add to a delay that the protocol bounds. */
#define SLACK_US (20 * MILLISECOND_US)
/* How long a settled cluster may take to act on a member's end: one that a dial shows, and one that
 * only silence does. A dead member's last frames may themselves come a minute late. */
#define SEEN_END_US (10 * SECOND_US)
#define UNSEEN_END_US (150 * SECOND_US)

enum standing {
    STANDING_UNKNOWN,
    STANDING_LAGGING,
    STANDING_CATCHING_UP,
    STANDING_IN_STEP,
};

/* What one process has to do with another. */
struct view {
    enum standing standing; /* according to its log */
    uint64_t since_step;
    bool has_connected;
    uint64_t ended_step; /* when it logged that the other has ended, or is gone for good */
    /* When it gave the other up for its silence, unless they have met again. */
    uint64_t given_up_step;
    uint64_t given_up_us;
};

/* What one process has to do with another's message. */
struct receipt {
    const struct process *process;
    bool is_owed; /* the promises that depend on being in step hold for it */
    bool has_arrived;
    bool has_run;
    bool has_answered;
    size_t deliveries;
};

void checker_init(struct process *process)
{
    process->views = RING_OF(struct view);
}

void checker_fail(const struct process *process, const char *format, ...)
{
    char text[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    fail_msg("at %.6f s on %s, %s", (double)process->sim->now_us / SECOND_US, process->name, text);
    abort();
}

static struct view *view_of(struct process *process, const struct process *other)
{
    return table_at(&process->views, other->id);
}

static struct receipt *find_receipt(const struct sim_message *message,
                                    const struct process *process)
{
    struct receipt *receipt;
    for (size_t i = 0; (receipt = ring_at(&message->receipts, i)) && receipt->process != process;)
        i++;
    return receipt;
}

static struct receipt *receipt_of(struct sim_message *message, const struct process *process)
{
    struct receipt *receipt = find_receipt(message, process);
    if (!receipt) {
        receipt = ring_push(&message->receipts);
        *receipt = (struct receipt){.process = process};
    }
    return receipt;
}

/* A process's name is a letter and its id. */
static struct process *process_named(const struct sim *sim, const char *name)
{
    return pointers_at(&sim->processes, strtoul(name + 1, NULL, 10));
}

/* A member is named in quotes, or by its incarnation if the node never met it. */
static struct process *process_in(const struct sim *sim, const char *line)
{
    if (strchr(line, '"'))
        return process_named(sim, strchr(line, '"') + 1);
    uint64_t incarnation = strtoull(line + strlen("member "), NULL, 16);
    struct process *process;
    for (size_t i = 0;
         (process = pointers_at(&sim->processes, i)) && process->incarnation != incarnation;)
        i++;
    return process;
}

static void note_departure(struct process *process, const char *line)
{
    if (strstr(line, "come and gone unseen")) {
        process->departure_us = process->sim->now_us;
        process->was_blind = true;
    }
    if (!strstr(line, " has ended") && !strstr(line, " is gone"))
        return;
    struct process *other = process_in(process->sim, line);
    struct view *view = view_of(process, other);
    process->departure_us = process->sim->now_us;
    if (strstr(line, "silent")) {
        view->given_up_step = ++process->sim->step;
        view->given_up_us = process->sim->now_us;
    } else if (other->is_running && !other->is_leaving) {
        checker_fail(process, "log: %s is running, yet it says: %s", other->name, line);
    } else if (!view->ended_step) {
        view->ended_step = ++process->sim->step;
    }
}

void checker_on_log(struct process *process, const char *line)
{
    static const struct {
        const char *text;
        enum standing standing;
    } changes[] = {
        {" has connected", STANDING_LAGGING},
        {" is lagging", STANDING_LAGGING},
        {" is catching up", STANDING_CATCHING_UP},
        {" is in step", STANDING_IN_STEP},
        {" is gone", STANDING_UNKNOWN},
    };
    note_departure(process, line);
    for (size_t i = 0; i < COUNT_OF(changes); i++) {
        if (!strstr(line, changes[i].text) || !strchr(line, '"'))
            continue;
        struct view *view = view_of(process, process_in(process->sim, line));
        if (strstr(line, " has connected")) {
            view->has_connected = true;
            view->given_up_step = 0;
        }
        if (view->standing == changes[i].standing)
            checker_fail(process, "log: nothing has changed, yet it says: %s", line);
        view->standing = changes[i].standing;
        view->since_step = ++process->sim->step;
    }
}

static void check_log_tells_state(struct process *process)
{
    static const enum standing standings[] = {
        [MEMBER_LAGGING] = STANDING_LAGGING,
        [MEMBER_CATCHING_UP] = STANDING_CATCHING_UP,
        [MEMBER_IN_STEP] = STANDING_IN_STEP,
    };
    struct cluster_member_status member;
    for (size_t i = 0; cluster_member_status(process->cluster, i, &member); i++)
        if (view_of(process, process_named(process->sim, member.name))->standing !=
            standings[member.state])
            checker_fail(process, "log: no line says that %s is %s", member.name,
                         member_state_name(member.state));
}

/* However ill the members are, each window of frames waits for one timeout at most. */
static void check_progress(const struct process *process, const struct sim_message *oldest)
{
    uint64_t since_us = MAX(oldest->sent_us, MAX(process->answered_us, process->thawed_us));
    uint64_t windows = 2 + oldest->size / MIB;
    if (process->sim->now_us - since_us > windows * MEMBER_TIMEOUT_US + SLACK_US)
        checker_fail(process, "delay: #%zu is stuck", oldest->sequence);
}

void checker_on_turn(struct process *process)
{
    size_t unanswered = process->messages.count - process->answered_count;
    size_t in_flight = process->unanswered_bytes + unanswered * CALL_OVERHEAD_BYTES;
    size_t log_bytes = cluster_status(process->cluster).log_bytes;
    if (log_bytes > MAX(process->replay_log_size, in_flight))
        checker_fail(process, "bounds: the replay log holds %zu bytes", log_bytes);
    process->may_disconnect &= process->jobs.count > 0;
    process->was_blind &= process->may_disconnect;
    if (unanswered > 0)
        check_progress(process, pointers_at(&process->messages, process->answered_count));
}

static bool has_clients_served(const struct process *process)
{
    return process && process->is_running && process->has_joined && !process->is_leaving;
}

void checker_on_publish(struct sim_message *message)
{
    const struct sim *sim = message->origin->sim;
    message->receipts = RING_OF(struct receipt);
    check_log_tells_state(message->origin);
    for (enum node node = 0; node < MAX_NODES && sim->expectations.all_in_step; node++)
        if (node != message->origin->node && has_clients_served(sim->hosts[node].process))
            receipt_of(message, sim->hosts[node].process)->is_owed = true;
}

/* The sequence of the first of the origin's messages that the client has a right to and lacks. */
static size_t first_lacking(struct sim_client *client, const struct process *origin)
{
    size_t due = *(size_t *)table_at(&client->due, origin->id);
    if (due > 0)
        return due - 1;
    size_t sequence = origin->messages.count;
    const struct sim_message *earlier;
    while ((earlier = pointers_at(&origin->messages, sequence - 1)) &&
           earlier->sent_step > client->since_step)
        sequence--;
    return sequence;
}

/* The first answered message that was published after the client subscribed and that it lacks. */
static const struct sim_message *find_missed(struct sim_client *client,
                                             const struct process *origin)
{
    for (size_t i = first_lacking(client, origin); i < origin->answered_count; i++) {
        const struct sim_message *message = pointers_at(&origin->messages, i);
        if (message->sent_step > client->since_step)
            return message;
    }
    return NULL;
}

static bool had_seen_end(struct process *process, const struct process *ended, uint64_t step)
{
    uint64_t ended_step = view_of(process, ended)->ended_step;
    return ended_step > 0 && ended_step < step;
}

/* Once the subscriber's node or the publisher's knows that an origin has ended, whoever lacks one
 * of its messages gets nothing more, unless those are only waiting for a worker. */
static void check_no_gap_is_passed(struct sim_client *client, const struct sim_message *message)
{
    const struct process *ended;
    for (size_t i = 0; (ended = pointers_at(&client->process->sim->processes, i)); i++) {
        if (ended->is_running || !(had_seen_end(client->process, ended, message->sent_step) ||
                                   had_seen_end(message->origin, ended, message->sent_step)))
            continue;
        const struct sim_message *missed = find_missed(client, ended);
        const struct receipt *last =
            missed ? find_receipt(pointers_at(&ended->messages, ended->answered_count - 1),
                                  client->process)
                   : NULL;
        if (missed && !(last && last->has_arrived && !last->has_run))
            checker_fail(client->process, "gap: client %zu gets %s#%zu, and will never get %s#%zu",
                         client->id, message->origin->name, message->sequence, ended->name,
                         missed->sequence);
    }
}

void checker_on_delivery(struct sim_client *client, const struct sim_message *message)
{
    check_no_gap_is_passed(client, message);
    const struct process *origin = message->origin;
    size_t lacking = first_lacking(client, origin);
    size_t *due = table_at(&client->due, origin->id);
    if (message->sequence > lacking)
        checker_fail(client->process, "%s: client %zu gets %s#%zu without #%zu",
                     *due > 0 ? "gap" : "subscribed", client->id, origin->name, message->sequence,
                     lacking);
    if (*due > 0 && message->sequence < lacking)
        checker_fail(client->process, "repeat: client %zu gets %s#%zu after #%zu", client->id,
                     origin->name, message->sequence, lacking - 1);
    *due = message->sequence + 2;

    const struct receipt *receipt = find_receipt(message, client->process);
    if (receipt && receipt->is_owed && message->answered_step &&
        message->answered_step < client->newest_step)
        checker_fail(client->process, "order: client %zu gets %s#%zu after a later message",
                     client->id, origin->name, message->sequence);
    client->newest_step = MAX(client->newest_step, message->sent_step);
}

void checker_on_arrival(struct process *process, struct sim_message *message)
{
    receipt_of(message, process)->has_arrived = true;
}

void checker_on_run(struct process *process, struct sim_message *message, size_t deliveries)
{
    struct receipt *receipt = receipt_of(message, process);
    receipt->has_run = true;
    receipt->deliveries += deliveries;
}

void checker_on_answer(struct sim_message *message, const struct process *member, size_t count)
{
    struct receipt *receipt = receipt_of(message, member);
    if (message->answered_step || receipt->has_answered || !receipt->has_run ||
        count != receipt->deliveries)
        checker_fail(message->origin, "count: a wrong or second answer from %s to #%zu",
                     member->name, message->sequence);
    receipt->has_answered = true;
}

/* A member that was in step throughout has answered, unless it has nobody to count. */
static void check_counted(struct sim_message *message, struct process *member)
{
    const struct view *view = view_of(message->origin, member);
    if (view->standing == STANDING_IN_STEP && view->since_step < message->sent_step)
        receipt_of(message, member)->is_owed = true;
    const struct receipt *receipt = find_receipt(message, member);
    if (!receipt || !receipt->is_owed || !has_clients_served(member))
        return;

    bool is_left_out = !receipt->has_answered && receipt->deliveries > 0;
    struct sim_client *client;
    for (size_t i = 0; (client = pointers_at(&member->clients, i)); i++)
        is_left_out |= first_lacking(client, message->origin) <= message->sequence &&
                       client->since_step < message->sent_step;
    if (is_left_out)
        checker_fail(message->origin, "count: the reply to #%zu leaves out %s", message->sequence,
                     member->name);
}

/* The limit is for each sick member, and one's turn to be waited for may come after another's. */
static void check_delay(const struct sim_message *message)
{
    const struct process *origin = message->origin;
    size_t fallen = 0;
    const struct view *view;
    for (size_t i = 0; (view = ring_at(&origin->views, i)); i++)
        fallen += view->standing == STANDING_LAGGING && view->since_step > message->sent_step;
    uint64_t limit_us = message->max_reply_us * (fallen > 1 ? 2 : 1);
    if (limit_us > 0 && origin->thawed_us < message->sent_us &&
        message->reply_us > limit_us + SLACK_US)
        checker_fail(origin, "delay: the reply to #%zu took %" PRIu64 " us", message->sequence,
                     message->reply_us);
}

void checker_on_reply(struct sim_message *message)
{
    struct process *origin = message->origin;
    if (message->sequence != origin->answered_count)
        checker_fail(origin, "order: replies to #%zu out of turn", message->sequence);
    check_delay(message);
    for (enum node node = 0; node < MAX_NODES; node++)
        if (node != origin->node && sim_is_running(origin->sim, node))
            check_counted(message, origin->sim->hosts[node].process);
}

static bool has_missed_any(const struct process *process)
{
    const struct sim_message *message;
    for (size_t i = 0; (message = pointers_at(&process->sim->messages, i)); i++) {
        const struct receipt *receipt = find_receipt(message, process);
        if (message->origin != process && message->answered_step && !(receipt && receipt->has_run))
            return true;
    }
    return false;
}

void checker_on_loss(struct process *process)
{
    /* A node cannot always rule out that a member which has left answered something first. */
    process->may_disconnect |= process->departure_us == process->sim->now_us;
}

void checker_on_disconnect(const struct sim_client *client)
{
    const struct process *process = client->process;
    const struct sim_expectations *expected = &process->sim->expectations;
    bool is_forbidden =
        expected->no_disconnects && !(expected->may_start_alone && process->was_blind);
    if (is_forbidden || !(process->may_disconnect || has_missed_any(process)))
        checker_fail(process, "disconnect: client %zu is cut off", client->id);
}

bool checker_is_settled(struct process *process)
{
    if (!has_clients_served(process) || process->jobs.count > 0 ||
        process->answered_count < process->messages.count)
        return false;
    check_log_tells_state(process);
    size_t missing = 0;
    for (enum node node = 0; node < MAX_NODES; node++)
        missing += node != process->node && sim_is_running(process->sim, node);

    struct cluster_member_status member;
    for (size_t i = 0; cluster_member_status(process->cluster, i, &member); i++) {
        bool is_running = process_named(process->sim, member.name)->is_running;
        if (is_running != (member.state == MEMBER_IN_STEP) || (is_running && member.backlog_bytes))
            return false;
        missing -= is_running;
    }
    return missing == 0;
}

void checker_on_settled(struct sim_client *client)
{
    const struct sim *sim = client->process->sim;
    for (enum node node = 0; node < MAX_NODES; node++) {
        const struct process *origin = sim->hosts[node].process;
        if (sim_is_running(sim, node) && first_lacking(client, origin) < origin->messages.count)
            checker_fail(client->process, "subscribed: client %zu never gets %s#%zu", client->id,
                         origin->name, first_lacking(client, origin));
    }
}

bool checker_was_member(struct process *process, uint64_t since_step, const struct process *origin)
{
    const struct sim *sim = origin->sim;
    const struct view *own = view_of(process, origin);
    if (own->given_up_step > 0 && own->given_up_step < since_step)
        return own->has_connected && !network_is_silent(sim, &origin->address);
    for (enum node node = 0; node < MAX_NODES; node++) {
        const struct view *view =
            sim_is_running(sim, node) ? view_of(sim->hosts[node].process, origin) : NULL;
        if (view && view->has_connected &&
            (view->given_up_step == 0 || view->given_up_us > process->started_us))
            return true;
    }
    return false;
}

bool checker_awaits_close(struct sim_client *client, uint64_t waited_us)
{
    const struct sim *sim = client->process->sim;
    const struct process *origin;
    bool awaits = false;
    for (size_t i = 0; (origin = pointers_at(&sim->processes, i)); i++) {
        const struct sim_message *missed = origin->is_running ? NULL : find_missed(client, origin);
        if (!missed || !checker_was_member(client->process, client->since_step, origin))
            continue;
        bool can_see_end = view_of(client->process, origin)->has_connected &&
                           !network_is_silent(sim, &origin->address);
        if (waited_us > (can_see_end ? SEEN_END_US : UNSEEN_END_US))
            checker_fail(client->process, "gap: client %zu stays, and will never get %s#%zu",
                         client->id, origin->name, missed->sequence);
        awaits = true;
    }
    return awaits;
}
