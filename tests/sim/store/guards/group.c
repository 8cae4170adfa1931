#include "tests/sim/store/guards/group.h"

#include "common/blob.h"
#include "common/memory.h"

#define STEP_MS 10
#define ELECTION_US (200 * MILLISECOND_US)
#define PATIENCE_MS 10000

static void add_copy(struct configuration *configuration, uint64_t id, bool is_voter)
{
    char name = (char)('a' + id - A);
    CHECK(configuration_add(configuration, id, (struct slice){&name, 1}, is_voter));
}

static void on_send(void *context, struct consensus_message *message, size_t count)
{
    struct group_member *sender = context;
    struct group *group = sender->group;
    message->from = sender->wal.id;
    message->data = SLICE("");
    enum path path = group->paths[message->from][message->to];
    if (path == PATH_CUT || (message->type == CONSENSUS_VOTE && group->candidate != ANYONE &&
                             group->candidate != message->from))
        return;
    struct buffer bytes = {0};
    consensus_message_encode(message, &bytes);
    for (size_t i = 1; i <= count && path != PATH_CONGESTED; i++)
        entry_encode(wal_read(&sender->wal, message->index + i), &bytes);
    *(struct blob **)ring_push(path == PATH_HELD ? &group->held : &group->in_flight) =
        blob_from_buffer(&bytes);
}

void group_restart(struct group *group, enum member member)
{
    struct group_member *own = &group->members[member];
    adapter_free(own->adapter);
    own->adapter = adapter_new(&(struct adapter_options){&own->wal, &group->founding, member,
                                                         group->now_us, own, on_send});
    adapter_set_election_timeout(own->adapter, ELECTION_US);
}

struct group *group_new(enum member last_voter)
{
    struct group *group = NEW(struct group);
    group->founding = (struct log_position){1, 1, 1, .configuration.index = 1};
    group->in_flight = group->held = RING_OF(struct blob *);
    for (enum member member = A; member <= last_voter; member++)
        add_copy(&group->founding.configuration, member, true);
    for (enum member member = A; member < MEMBER_END; member++) {
        struct group_member *own = &group->members[member];
        struct wal_disk disk = memory_file_disk(&own->file, 64 * KIB);
        own->group = group;
        CHECK(wal_open(&own->wal, &disk) == 0);
        wal_renew(&own->wal, member, "member");
        wal_set_term(&own->wal, 1, 0);
        wal_reset(&own->wal, 1, 1);
        CHECK(wal_sync(&own->wal) == 0);
        group_restart(group, member);
    }
    return group;
}

void group_free(struct group *group)
{
    group_release(group);
    for (enum member member = A; member < MEMBER_END; member++) {
        adapter_free(group->members[member].adapter);
        wal_close(&group->members[member].wal);
        memory_file_erase(&group->members[member].file);
    }
    ring_fini(&group->in_flight);
    ring_fini(&group->held);
    free(group);
}

void group_set_path(struct group *group, enum member from, enum member to, enum path path)
{
    for (enum member sender = A; sender < MEMBER_END; sender++)
        for (enum member receiver = A; receiver < MEMBER_END; receiver++)
            if ((from == ANYONE || from == sender) && (to == ANYONE || to == receiver))
                group->paths[sender][receiver] = path;
}

void group_isolate(struct group *group, enum member member)
{
    group_set_path(group, member, ANYONE, PATH_CUT);
    group_set_path(group, ANYONE, member, PATH_CUT);
}

void group_heal(struct group *group)
{
    group_set_path(group, ANYONE, ANYONE, PATH_OPEN);
}

static void deliver_first(struct group *group, struct ring *messages)
{
    struct blob *blob = *(struct blob **)ring_at(messages, 0);
    struct consensus_message message;
    ring_pop(messages);
    CHECK(consensus_message_decode(&message, blob->bytes));
    struct group_member *receiver = &group->members[message.to];
    adapter_receive(receiver->adapter, &message);
    adapter_sync(receiver->adapter);
    CHECK(receiver->wal.error == 0);
    blob_unref(blob);
}

void group_settle(struct group *group)
{
    for (enum member member = A; member < MEMBER_END; member++)
        adapter_sync(group_adapter(group, member));
    while (group->in_flight.count > 0)
        deliver_first(group, &group->in_flight);
}

void group_release(struct group *group)
{
    group_heal(group);
    while (group->held.count > 0)
        deliver_first(group, &group->held);
    group_settle(group);
}

void group_run_ms(struct group *group, uint64_t duration_ms)
{
    for (uint64_t passed_ms = 0; passed_ms < duration_ms; passed_ms += STEP_MS) {
        group->now_us += STEP_MS * MILLISECOND_US;
        for (enum member member = A; member < MEMBER_END; member++) {
            adapter_set_time(group_adapter(group, member), group->now_us);
            adapter_tick(group_adapter(group, member));
        }
        group_settle(group);
    }
}

bool group_elect(struct group *group, enum member member)
{
    group->candidate = member;
    for (uint64_t passed_ms = 0; passed_ms < PATIENCE_MS; passed_ms += STEP_MS) {
        group_run_ms(group, STEP_MS);
        if (adapter_leader(group_adapter(group, member)) == member)
            return true;
    }
    return false;
}

void group_submit(struct group *group, enum member leader, size_t count)
{
    while (count-- > 0) {
        CHECK(adapter_submit(group_adapter(group, leader), ENTRY_CHANGES, SLICE("changes")));
        group_settle(group);
    }
}

static bool reconfigure(struct group *group, enum member leader, const struct configuration *next)
{
    bool is_submitted = adapter_reconfigure(group_adapter(group, leader), next);
    group_settle(group);
    return is_submitted;
}

bool group_advance_member(struct group *group, enum member leader, uint64_t id)
{
    struct configuration next = *adapter_configuration(group_adapter(group, leader));
    const struct copy *copy = configuration_find(&next, id);
    if (copy)
        next.copies[copy - next.copies].is_voter = true;
    else
        add_copy(&next, id, false);
    return reconfigure(group, leader, &next);
}

bool group_remove_member(struct group *group, enum member leader, uint64_t id)
{
    struct configuration next = *adapter_configuration(group_adapter(group, leader));
    configuration_remove(&next, (size_t)(configuration_find(&next, id) - next.copies));
    return reconfigure(group, leader, &next);
}
