#include "server/store/lists/list_splice.h"
#include "tests/unit/store_testing.h"

#define MAX_MODEL_LENGTH 2000

struct job {
    uint64_t number;
    size_t size;
};

struct model {
    struct key_name name;
    struct job jobs[MAX_MODEL_LENGTH + 1];
    int64_t length;
    size_t times_scanned;
};

struct world {
    struct rig *rig;
    unsigned seed;
    struct model models[10];
};

static size_t pick(struct world *world, size_t bound)
{
    return test_random(&world->seed, bound);
}

static enum list_end pick_end(struct world *world)
{
    return pick(world, 2) ? LIST_LEFT : LIST_RIGHT;
}

static struct model *pick_model(struct world *world)
{
    return &world->models[pick(world, COUNT_OF(world->models))];
}

/* Few enough for repeats, with the sizes at which a value gains a piece. */
static struct job pick_job(struct world *world)
{
    static const size_t odd_sizes[] = {0, 1, 2000, 4047, 4048, 4049, 8095, 8096, 20000};
    size_t size = pick(world, 10) ? 64 : odd_sizes[pick(world, COUNT_OF(odd_sizes))];
    return (struct job){size > 0 ? pick(world, 8) : 0, size};
}

static int64_t pick_index(struct world *world, const struct model *model)
{
    if (pick(world, 20) == 0)
        return pick(world, 2) ? INT64_MIN : INT64_MAX;
    return (int64_t)pick(world, 2 * (size_t)model->length + 5) - model->length - 2;
}

static struct slice bytes_of(struct world *world, struct job job)
{
    return rig_job(world->rig, job.number, job.size);
}

struct decimal {
    char text[24];
};

static struct decimal decimal_of(int64_t number)
{
    struct decimal decimal;
    snprintf(decimal.text, sizeof(decimal.text), "%" PRId64, number);
    return decimal;
}

/* Runs a command that takes a key and a range. */
static struct slice call_on_range(struct rig *rig, const char *command, struct key_name name,
                                  int64_t start, int64_t stop)
{
    struct decimal first = decimal_of(start), last = decimal_of(stop);
    return RIG_CALL(rig, name.database, slice_of(command), name.bytes, slice_of(first.text),
                    slice_of(last.text));
}

static void model_push(struct model *model, enum list_end end, struct job job)
{
    if (end == LIST_LEFT)
        memmove(model->jobs + 1, model->jobs, (size_t)model->length * sizeof(job));
    model->jobs[end == LIST_LEFT ? 0 : model->length] = job;
    model->length++;
}

static struct job model_take(struct model *model, int64_t index)
{
    struct job job = model->jobs[index];
    model->length--;
    memmove(model->jobs + index, model->jobs + index + 1,
            (size_t)(model->length - index) * sizeof(job));
    return job;
}

static struct job model_pop(struct model *model, enum list_end end)
{
    return model_take(model, end == LIST_LEFT ? 0 : model->length - 1);
}

/* Copies out the jobs in a range, and returns their number. */
static int64_t model_range(const struct model *model, int64_t start, int64_t stop, struct job *out)
{
    int64_t count = 0;
    for (int64_t i = 0; i < model->length; i++)
        if ((start < 0 ? i - model->length : i) >= start &&
            (stop < 0 ? i - model->length : i) <= stop)
            out[count++] = model->jobs[i];
    return count;
}

static void step_push(struct world *world, struct model *model)
{
    enum list_end end = pick_end(world);
    for (size_t n = pick(world, 150); n > 0 && model->length < MAX_MODEL_LENGTH; n--) {
        struct job job = pick_job(world);
        model_push(model, end, job);
        list_push(rig_key(world->rig, model->name), end, bytes_of(world, job));
        assert_int_equal(rig_length(world->rig, model->name), model->length);
    }
}

static void step_pop(struct world *world, struct model *model)
{
    enum list_end end = pick_end(world);
    struct slice value;
    for (size_t n = pick(world, 100); n > 0; n--) {
        assert_int_equal(rig_pop(world->rig, model->name, end, &value), model->length > 0);
        if (model->length > 0)
            assert_true(slice_equal(value, bytes_of(world, model_pop(model, end))));
    }
}

static void step_move(struct world *world, struct model *source)
{
    struct model *destination = pick_model(world);
    enum list_end from = pick_end(world), to = pick_end(world);
    for (size_t n = pick(world, 100); n > 0 && destination->length < MAX_MODEL_LENGTH; n--) {
        struct key *key = rig_key(world->rig, source->name);
        assert_int_equal(key_exists(key), source->length > 0);
        if (source->length == 0)
            return;
        struct slice value =
            list_move(key, from, keyspace_find(key->keyspace, destination->name), to);
        struct job job = model_pop(source, from);
        model_push(destination, to, job);
        assert_true(slice_equal(value, bytes_of(world, job)));
    }
}

static void check_range(struct world *world, struct model *model, int64_t start, int64_t stop)
{
    struct job jobs[MAX_MODEL_LENGTH];
    size_t count = (size_t)model_range(model, start, stop, jobs);
    struct buffer expected = {0};
    reply_array((struct reply){&expected, RESP2}, count);
    for (size_t i = 0; i < count; i++)
        reply_bulk((struct reply){&expected, RESP2}, bytes_of(world, jobs[i]));
    assert_true(slice_equal(call_on_range(world->rig, "lrange", model->name, start, stop),
                            buffer_slice(&expected)));
    buffer_fini(&expected);
}

static void step_range(struct world *world, struct model *model)
{
    int64_t start = pick_index(world, model);
    check_range(world, model, start, pick(world, 4) ? pick_index(world, model) : start);
}

/* Many in one place use up the gap between two chunks. */
static void step_splice(struct world *world, struct model *model)
{
    size_t index = pick(world, (size_t)model->length + 1);
    bool is_large = pick(world, 8) == 0;
    for (size_t n = pick(world, 40); n > 0 && model->length > 0; n--) {
        struct job job = is_large ? (struct job){n, 3000} : pick_job(world);
        bool replaces = index < (size_t)model->length && pick(world, 4) == 0;
        if (model->length == MAX_MODEL_LENGTH)
            return;
        if (replaces)
            model_take(model, (int64_t)index);
        memmove(model->jobs + index + 1, model->jobs + index,
                ((size_t)model->length++ - index) * sizeof(job));
        model->jobs[index] = job;
        assert_int_equal(list_splice_value(rig_key(world->rig, model->name), index, replaces,
                                           bytes_of(world, job)),
                         0);
    }
}

static void step_remove(struct world *world, struct model *model)
{
    struct job job = pick_job(world);
    int64_t count = pick(world, 20) ? (int64_t)pick(world, 21) - 10 : -INT64_MAX;
    int64_t removed = 0;
    for (int64_t kept = 0; kept < model->length;) {
        int64_t index = count < 0 ? model->length - 1 - kept : kept;
        bool wanted = count == 0 || (count > 0 ? removed < count : -removed > count);
        if (wanted && memcmp(&model->jobs[index], &job, sizeof(job)) == 0) {
            model_take(model, index);
            removed++;
        } else {
            kept++;
        }
    }
    struct decimal limit = decimal_of(count);
    char expected[32];
    snprintf(expected, sizeof(expected), ":%" PRId64 "\r\n", removed);
    assert_slice_equal(RIG_CALL(world->rig, model->name.database, SLICE("lrem"), model->name.bytes,
                                slice_of(limit.text), bytes_of(world, job)),
                       expected);
}

static void step_trim_or_delete(struct world *world, struct model *model)
{
    if (pick(world, 8) == 0) {
        assert_int_equal(rig_delete(world->rig, model->name), model->length > 0);
        model->length = 0;
        return;
    }
    int64_t start = pick(world, 4) ? 3 : pick_index(world, model);
    int64_t stop = pick(world, 4) ? -3 : pick_index(world, model);
    assert_slice_equal(call_on_range(world->rig, "ltrim", model->name, start, stop), "+OK\r\n");
    model->length = model_range(model, start, stop, model->jobs);
}

static void pad(struct world *world, struct model *model, enum list_end end, size_t count)
{
    for (; count > 0; count--)
        list_push(rig_key(world->rig, model->name), end,
                  rig_job(world->rig, count, count % 1000 == 0 ? 5000 : 8));
}

/* So much is dropped that the chunks which are kept move instead, and the others become garbage. */
static void step_pad_and_trim(struct world *world, struct model *model)
{
    enum {
        PADDING = 11000
    };
    if (model->length == 0 || pick(world, 20) != 0)
        return;
    size_t left = pick(world, 2) ? pick(world, PADDING) : pick(world, 2) * PADDING;
    pad(world, model, LIST_LEFT, left);
    pad(world, model, LIST_RIGHT, PADDING - left);
    if (pick(world, 2))
        rig_commit(world->rig);

    struct key *key = rig_key(world->rig, model->name);
    struct record_key old_id = key->record.id;
    list_trim(key, left, (uint64_t)model->length);
    assert_memory_not_equal(&key->record.id, &old_id, sizeof(old_id));
    check_range(world, model, 0, -1);
}

static void step_collect_garbage(struct world *world, struct model *model UNUSED)
{
    if (pick(world, 10) == 0)
        garbage_collect(world->rig->keyspace, SLICE_WORK);
}

static bool on_model_name(void *context, struct slice name, const struct key_record *record UNUSED)
{
    struct model *model = context;
    model->times_scanned += slice_equal(name, model->name.bytes);
    return true;
}

static void step_scan(struct world *world, struct model *model)
{
    uint64_t cursor = 0;
    model->times_scanned = 0;
    do
        cursor = database_scan(world->rig->keyspace, model->name.database, cursor, 1, on_model_name,
                               model);
    while (cursor != 0);
    assert_int_equal(model->times_scanned, model->length > 0);
}

static void check_key_counts(const struct world *world)
{
    uint64_t counts[KEY_DATABASE_COUNT] = {0};
    for (size_t i = 0; i < COUNT_OF(world->models); i++)
        counts[world->models[i].name.database] += world->models[i].length > 0;
    for (size_t i = 0; i < KEY_DATABASE_COUNT; i++)
        assert_int_equal(world->rig->keyspace->summary.databases[i].keys, counts[i]);
}

static void step_commit(struct world *world, struct model *model)
{
    rig_commit(world->rig);
    check_key_counts(world);
    if (pick(world, 25) != 0)
        return;
    rig_delete(world->rig, model->name);
    rig_start(world->rig, GIB);
    check_key_counts(world);
    for (size_t i = 0; i < COUNT_OF(world->models); i++)
        check_range(world, &world->models[i], 0, -1);
}

static void test_lists_behave_as_arrays_do(void **state)
{
    static void (*const steps[])(struct world *, struct model *) = {
        step_push,         step_push,
        step_push,         step_pop,
        step_pop,          step_move,
        step_range,        step_splice,
        step_remove,       step_trim_or_delete,
        step_scan,         step_commit,
        step_pad_and_trim, step_collect_garbage,
    };
    static const char zeros[KEY_MAX_NAME_SIZE];
    const struct key_name names[] = {
        QUEUE(""),
        QUEUE("jobs"),
        {15, SLICE("jobs")},
        QUEUE(TWIN),
        QUEUE(OTHER_TWIN),
        {0, {zeros, 1}},
        {0, {zeros, KIB}},
        {0, {zeros, KIB + 1}},
        {0, {zeros, sizeof(zeros)}},
        {0, {zeros, sizeof(zeros) - 1}},
    };
    static struct world world;
    world = (struct world){.rig = *state, .seed = test_seed()};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        world.models[i].name = names[i];

    rig_start(world.rig, GIB);
    size_t empty_size = rig_space(world.rig)->contents_size;
    for (int round = 0; round < 12000; round++) {
        struct model *model = pick_model(&world);
        steps[pick(&world, COUNT_OF(steps))](&world, model);
        assert_int_equal(rig_length(world.rig, model->name), model->length);
    }
    for (size_t i = 0; i < COUNT_OF(names); i++)
        rig_delete(world.rig, names[i]);
    rig_collect_garbage(world.rig);
    rig_assert_empty(world.rig);
    assert_int_equal(keyspace_commit(world.rig->keyspace), 0);
    assert_int_equal(records_checkpoint(world.rig->keyspace->records), 0);
    assert_int_equal(rig_space(world.rig)->contents_size, empty_size);
}

static bool on_any_name(void *count, struct slice name UNUSED,
                        const struct key_record *record UNUSED)
{
    ++*(size_t *)count;
    return true;
}

static void test_scan_does_not_stop_between_twins(void **state)
{
    struct rig *rig = *state;
    size_t count = 0;
    rig_start(rig, GIB);
    rig_push(rig, QUEUE(TWIN), 0, 1, 8);
    rig_push(rig, QUEUE(OTHER_TWIN), 0, 1, 8);
    assert_int_equal(database_scan(rig->keyspace, 0, 0, 1, on_any_name, &count), 0);
    assert_int_equal(database_scan(rig->keyspace, 0, UINT64_C(1) << 48, 1, on_any_name, &count), 0);
    assert_int_equal(count, 2);
}

static struct key_name numbered(const size_t *number)
{
    return (struct key_name){0, {(const char *)number, sizeof(*number)}};
}

static bool on_numbered_name(void *context, struct slice name,
                             const struct key_record *record UNUSED)
{
    size_t number;
    assert_int_equal(name.size, sizeof(number));
    memcpy(&number, name.data, sizeof(number));
    ((uint8_t *)context)[number]++;
    return true;
}

static void test_scan_finds_lasting_lists_while_others_come_and_go(void **state)
{
    enum {
        LASTING = 3000,
        ALL = 4000
    };
    struct rig *rig = *state;
    unsigned seed = test_seed();
    uint8_t times_seen[ALL] = {0};
    rig_start(rig, GIB);
    for (size_t number = 0; number < ALL; number++)
        rig_push(rig, numbered(&number), 0, 1, 8);

    uint64_t cursor = 0;
    while ((cursor = database_scan(rig->keyspace, 0, cursor, 50, on_numbered_name, times_seen)) !=
           0) {
        for (int change = 0; change < 50; change++) {
            size_t number = LASTING + test_random(&seed, ALL - LASTING);
            if (!rig_delete(rig, numbered(&number)))
                rig_push(rig, numbered(&number), 0, 1, 8);
        }
        rig_commit(rig);
    }
    for (size_t number = 0; number < LASTING; number++)
        assert_int_equal(times_seen[number], 1);
}

static void test_large_value_moves_without_being_copied(void **state)
{
    struct rig *rig = *state;
    rig_start(rig, GIB);
    rig_push(rig, QUEUE("jobs"), 0, 1, 20 * MIB);
    rig_commit(rig);
    off_t file_size = status_of(DATA_FILE).st_size;
    list_move(rig_key(rig, QUEUE("jobs")), LIST_LEFT, rig_key(rig, QUEUE("taken")), LIST_LEFT);
    rig_commit(rig);
    assert_in_range(status_of(DATA_FILE).st_size, file_size, file_size + 4 * (off_t)MIB);
    rig_take(rig, QUEUE("taken"), 0, 1, 20 * MIB);
}

static void test_large_list_is_deleted_at_once_and_reclaimed_in_slices(void **state)
{
    struct rig *rig = *state;
    rig_start(rig, GIB);
    rig_push(rig, QUEUE("jobs"), 0, 3000, 9000);
    rig_commit(rig);
    uint64_t work = records_work(rig->keyspace->records);
    assert_true(rig_delete(rig, QUEUE("jobs")));
    assert_in_range(records_work(rig->keyspace->records) - work, 1, 100);
    assert_true(garbage_collect(rig->keyspace, SLICE_WORK));

    /* Its successor shares nothing with it, even after a restart. */
    rig_push(rig, QUEUE("jobs"), 7, 9, 9000);
    rig_commit(rig);
    rig_start(rig, GIB);
    rig_collect_garbage(rig);
    assert_int_equal(rig_length(rig, QUEUE("jobs")), 2);
    rig_take(rig, QUEUE("jobs"), 7, 9, 9000);
    rig_commit(rig);
    rig_assert_empty(rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORE_TEST(test_lists_behave_as_arrays_do),
        STORE_TEST(test_scan_does_not_stop_between_twins),
        STORE_TEST(test_scan_finds_lasting_lists_while_others_come_and_go),
        STORE_TEST(test_large_value_moves_without_being_copied),
        STORE_TEST(test_large_list_is_deleted_at_once_and_reclaimed_in_slices),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
