#include "server/commands/publisher.h"

#include "common/clock.h"
#include "server/commands/script_messages.h"

/* Two ids that are further apart are of different epochs. */
#define MAX_ID_DISTANCE UINT32_MAX
/* Doubt about the clock of the last server is resolved towards delivering. */
#define CLOCK_DOUBT_US (10 * MILLISECOND_US)

/* A record's body is a u64 id, and a u64 age in microseconds. */
enum publisher_function {
    PUBLICATION_BEGIN = FUNCTIONS_OF_PUBLISHER,
    PUBLICATION_SETTLED,
};

/* Returns false if it has been seen before. A member that is catching up gets them out of order. */
static bool note_seen(struct publisher *publisher, uint64_t id)
{
    struct id_range *before = NULL;
    for (size_t i = 0; i < MIN(publisher->range_count, PUBLISHER_MAX_RANGES); i++) {
        struct id_range *range = &publisher->seen[i];
        if (id - range->first < range->count)
            return false;
        if (id - range->first == range->count)
            before = range;
    }
    if (before)
        before->count++;
    else
        publisher->seen[publisher->range_count++ % PUBLISHER_MAX_RANGES] = (struct id_range){id, 1};
    return true;
}

/* One that is sent again may be old, and is not for those who have subscribed since. */
static void begin_publication(void *owner, struct slice *records, const struct batch_run *run)
{
    struct publisher *publisher = owner;
    const struct batch_runner *runner = publisher->services->batcher->runner;
    struct record record = {0};
    record_next(records, &record);
    batch_result_push(run->result, 0);
    struct decoder in = {.rest = record.body};
    bool is_new = note_seen(publisher, decode_u64(&in));
    uint64_t age_us = decode_u64(&in);
    if (is_new && age_us == 0)
        return;
    struct batch_run older = *run;
    uint64_t sent_us = MIN(run->made_us, clock_now_us());
    older.made_us = sent_us - MIN(age_us, sent_us);
    for (struct slice rest = *records; record_next(records, &record); rest = *records) {
        rest.size -= records->size;
        if (is_new && record.function == PUBSUB_PUBLISH)
            function_table_run(&runner->functions, rest, &older);
        else
            batch_result_push(run->result, 0);
    }
}

static uint32_t note_settled(void *publisher, const struct record *record,
                             const struct batch_run *run UNUSED)
{
    ((struct publisher *)publisher)->settled_id =
        decode_u64(&(struct decoder){.rest = record->body});
    return 0;
}

static void add_call(struct publisher *publisher, enum publisher_function function, uint64_t id,
                     uint64_t age_us)
{
    char body[sizeof(id) + sizeof(age_us)];
    put_integer(put_integer(body, id, sizeof(id)), age_us, sizeof(age_us));
    batcher_add(publisher->services->batcher,
                &(struct record){.function = (uint8_t)function, .body = {body, sizeof(body)}});
}

/* The store forgets it only later, so the next server is told not to send it again. That spares
 * those who resume, and the nodes that have started since. */
static void on_batch_settled(struct batch_watcher *watcher)
{
    struct publisher *publisher = CONTAINER_OF(watcher, struct publisher, watcher);
    uint64_t id = *(uint64_t *)ring_at(&publisher->sent, 0);
    ring_pop(&publisher->sent);
    if (!publisher->is_closed) {
        add_call(publisher, PUBLICATION_SETTLED, id, 0);
        batcher_pass_over(publisher->services->batcher);
    }
    publisher->on_settled(publisher->context, id);
}

void publisher_init(struct publisher *publisher, const struct services *services,
                    void (*on_settled)(void *context, uint64_t id), void *context)
{
    static const struct function functions[] = {
        {PUBLICATION_BEGIN, 0, .run_many = begin_publication},
        {PUBLICATION_SETTLED, 0, .run = note_settled},
    };
    *publisher = (struct publisher){
        services, {on_batch_settled}, RING_OF(uint64_t), on_settled, .context = context};
    function_table_add(&services->batcher->runner->functions, functions, COUNT_OF(functions),
                       publisher);
}

void publisher_fini(struct publisher *publisher)
{
    ring_fini(&publisher->sent);
}

void publisher_send(struct publisher *publisher, struct slice publication)
{
    struct decoder in = {.rest = publication};
    uint64_t id = decode_u64(&in);
    uint64_t made_us = decode_u64(&in) + CLOCK_DOUBT_US, now_us = clock_wall_us();
    if (publisher->is_closed)
        return;
    *(uint64_t *)ring_push(&publisher->sent) = id;
    if (publisher->settled_id - id > MAX_ID_DISTANCE) {
        add_call(publisher, PUBLICATION_BEGIN, id, now_us - MIN(made_us, now_us));
        script_messages_add_calls(publisher->services, NULL, in.rest);
    }
    batcher_watch(publisher->services->batcher, &publisher->watcher);
    batcher_flush(publisher->services->batcher);
}
