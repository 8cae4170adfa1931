#include "tests/sim/checker.h"

#include <inttypes.h>

#include "tests/testing.h"

/* What the network and the loop may add to a delay that the protocol bounds. */
#define SLACK_US (20 * MILLISECOND_US)
/* A call's header and bookkeeping in the log, generously. */
#define CALL_OVERHEAD_BYTES 128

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
};

/* What one process has to do with another's message. */
struct receipt {
    const struct process *process;
    bool is_owed; /* the promises that depend on being in step hold for it */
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
    for (size_t i = 0; i < COUNT_OF(changes); i++) {
        if (!strstr(line, changes[i].text))
            continue;
        struct view *view = view_of(process, process_named(process->sim, strchr(line, '"') + 1));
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

void checker_on_delivery(struct sim_client *client, const struct sim_message *message)
{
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

void checker_on_disconnect(const struct sim_client *client)
{
    const struct sim_expectations *expected = &client->process->sim->expectations;
    if (expected->no_disconnects ||
        !(expected->has_forgotten_members || has_missed_any(client->process)))
        checker_fail(client->process, "disconnect: client %zu is cut off", client->id);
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
