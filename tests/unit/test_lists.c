#include "tests/unit/lists_testing.h"

#define MAX_MODEL_LENGTH 2000

struct job {
    uint64_t number;
    size_t size;
};

struct model {
    struct list_name name;
    struct job jobs[MAX_MODEL_LENGTH + 1];
    int64_t length;
    size_t times_scanned;
};

struct world {
    struct rig *rig;
    unsigned seed;
    struct model models[8];
    struct job *next_visited;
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
        assert_int_equal(lists_push(world->rig->lists, model->name, end, bytes_of(world, job)),
                         model->length);
    }
}

static void step_pop(struct world *world, struct model *model)
{
    enum list_end end = pick_end(world);
    struct slice value;
    for (size_t n = pick(world, 100); n > 0; n--) {
        assert_int_equal(lists_pop(world->rig->lists, model->name, end, &value), model->length > 0);
        if (model->length > 0)
            assert_true(slice_equal(value, bytes_of(world, model_pop(model, end))));
    }
}

static void step_move(struct world *world, struct model *source)
{
    struct model *destination = pick_model(world);
    enum list_end from = pick_end(world), to = pick_end(world);
    struct slice value;
    for (size_t n = pick(world, 100); n > 0 && destination->length < MAX_MODEL_LENGTH; n--) {
        int result =
            lists_move(world->rig->lists, source->name, from, destination->name, to, &value);
        assert_int_equal(result, source->length > 0 ? 0 : -ENOENT);
        if (result < 0)
            return;
        struct job job = model_pop(source, from);
        model_push(destination, to, job);
        assert_true(slice_equal(value, bytes_of(world, job)));
    }
}

static void on_value(void *context, struct slice value)
{
    struct world *world = context;
    assert_true(slice_equal(value, bytes_of(world, *world->next_visited++)));
}

static void check_range(struct world *world, struct model *model, int64_t start, int64_t stop)
{
    struct job expected[MAX_MODEL_LENGTH];
    int64_t count = model_range(model, start, stop, expected);
    assert_int_equal(lists_range_length(world->rig->lists, model->name, start, stop), count);
    world->next_visited = expected;
    lists_range(world->rig->lists, model->name, start, stop, on_value, world);
    assert_int_equal(world->next_visited - expected, count);
    world->next_visited = NULL;
}

static void step_range(struct world *world, struct model *model)
{
    int64_t start = pick_index(world, model);
    check_range(world, model, start, pick(world, 4) ? pick_index(world, model) : start);
}

static void step_remove(struct world *world, struct model *model)
{
    struct job job = pick_job(world);
    int64_t count = pick(world, 20) ? (int64_t)pick(world, 21) - 10 : INT64_MIN;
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
    assert_int_equal(lists_remove(world->rig->lists, model->name, count, bytes_of(world, job)),
                     removed);
}

static void step_trim_or_delete(struct world *world, struct model *model)
{
    if (pick(world, 8) == 0) {
        assert_int_equal(lists_delete(world->rig->lists, model->name), model->length > 0);
        model->length = 0;
        return;
    }
    int64_t start = pick(world, 4) ? 3 : pick_index(world, model);
    int64_t stop = pick(world, 4) ? -3 : pick_index(world, model);
    lists_trim(world->rig->lists, model->name, start, stop);
    model->length = model_range(model, start, stop, model->jobs);
}

static void on_model_name(void *context, struct slice name)
{
    struct model *model = context;
    model->times_scanned += slice_equal(name, model->name.bytes);
}

static void step_scan(struct world *world, struct model *model)
{
    uint64_t cursor = 0;
    model->times_scanned = 0;
    do
        cursor =
            lists_scan(world->rig->lists, model->name.database, cursor, 1, on_model_name, model);
    while (cursor != 0);
    assert_int_equal(model->times_scanned, model->length > 0);
}

static void step_commit(struct world *world, struct model *model)
{
    rig_commit(world->rig);
    if (pick(world, 25) != 0)
        return;
    lists_delete(world->rig->lists, model->name);
    rig_start(world->rig, GIB);
    for (size_t i = 0; i < COUNT_OF(world->models); i++)
        check_range(world, &world->models[i], 0, -1);
}

static void test_lists_behave_as_arrays_do(void **state)
{
    static void (*const steps[])(struct world *, struct model *) = {
        step_push,  step_push,   step_push,           step_pop,  step_pop,    step_move,
        step_range, step_remove, step_trim_or_delete, step_scan, step_commit,
    };
    static const char zeros[LISTS_MAX_NAME_SIZE];
    const struct list_name names[] = {
        QUEUE(""),
        QUEUE("jobs"),
        {15, SLICE("jobs")},
        QUEUE(TWIN),
        QUEUE(OTHER_TWIN),
        {0, {zeros, 1}},
        {0, {zeros, sizeof(zeros)}},
        {0, {zeros, sizeof(zeros) - 1}},
    };
    static struct world world;
    world = (struct world){.rig = *state, .seed = test_seed()};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        world.models[i].name = names[i];

    rig_start(world.rig, GIB);
    size_t empty_size = lists_size(world.rig->lists);
    for (int round = 0; round < 10000; round++) {
        struct model *model = pick_model(&world);
        steps[pick(&world, COUNT_OF(steps))](&world, model);
        assert_int_equal(lists_length(world.rig->lists, model->name), model->length);
    }
    for (size_t i = 0; i < COUNT_OF(names); i++)
        lists_delete(world.rig->lists, names[i]);
    assert_int_equal(lists_commit(world.rig->lists), 0);
    assert_int_equal(lists_checkpoint(world.rig->lists), 0);
    assert_int_equal(lists_size(world.rig->lists), empty_size);
}

static void on_any_name(void *count, struct slice name UNUSED)
{
    ++*(size_t *)count;
}

static void test_scan_does_not_stop_between_twins(void **state)
{
    struct rig *rig = *state;
    size_t count = 0;
    rig_start(rig, GIB);
    rig_push(rig, QUEUE(TWIN), 0, 1, 8);
    rig_push(rig, QUEUE(OTHER_TWIN), 0, 1, 8);
    assert_int_equal(lists_scan(rig->lists, 0, 0, 1, on_any_name, &count), 0);
    assert_int_equal(lists_scan(rig->lists, 0, UINT64_C(1) << 48, 1, on_any_name, &count), 0);
    assert_int_equal(count, 2);
}

static struct list_name numbered(const size_t *number)
{
    return (struct list_name){0, {(const char *)number, sizeof(*number)}};
}

static void on_numbered_name(void *context, struct slice name)
{
    size_t number;
    assert_int_equal(name.size, sizeof(number));
    memcpy(&number, name.data, sizeof(number));
    ((uint8_t *)context)[number]++;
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
    while ((cursor = lists_scan(rig->lists, 0, cursor, 50, on_numbered_name, times_seen)) != 0) {
        for (int change = 0; change < 50; change++) {
            size_t number = LASTING + test_random(&seed, ALL - LASTING);
            if (!lists_delete(rig->lists, numbered(&number)))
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
    struct slice value;
    rig_start(rig, GIB);
    rig_push(rig, QUEUE("jobs"), 0, 1, 20 * MIB);
    rig_commit(rig);
    off_t file_size = status_of(DATA_FILE).st_size;
    assert_int_equal(
        lists_move(rig->lists, QUEUE("jobs"), LIST_LEFT, QUEUE("taken"), LIST_LEFT, &value), 0);
    rig_commit(rig);
    assert_in_range(status_of(DATA_FILE).st_size, file_size, file_size + 4 * (off_t)MIB);
    rig_take(rig, QUEUE("taken"), 0, 1, 20 * MIB);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORE_TEST(test_lists_behave_as_arrays_do),
        STORE_TEST(test_scan_does_not_stop_between_twins),
        STORE_TEST(test_scan_finds_lasting_lists_while_others_come_and_go),
        STORE_TEST(test_large_value_moves_without_being_copied),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
