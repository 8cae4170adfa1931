/* Stores of version 1 that are too large to keep as files, made from raw records. */
#include "common/crypto.h"
#include "tests/unit/store_testing.h"

/* Enough for three commits. */
#define LIST_COUNT 25000
#define JOB_COUNT 2

struct name {
    char bytes[KEY_MAX_NAME_SIZE];
};

/* A few names, and a few jobs, are long enough to have pieces. */
static struct key_name name_of(size_t list, struct name *name)
{
    memcpy(name->bytes, &list, sizeof(list));
    return (struct key_name){(unsigned)list % KEY_DATABASE_COUNT,
                             {name->bytes, list % 1001 == 0 ? sizeof(name->bytes) : sizeof(list)}};
}

static size_t job_size_of(size_t list)
{
    return list % 1003 == 0 ? ITEM_PIECE_SIZE + 8 : 8;
}

static struct record_key header_of(size_t list)
{
    struct name bytes = {0};
    struct key_name name = name_of(list, &bytes);
    struct crypto_digest digest = crypto_sha256(name.bytes);
    struct record_key header = {.prefix = {'l', (char)name.database}};
    memcpy(header.prefix + 2, digest.bytes, 6);
    return header;
}

static void put_list(struct rig *rig, struct records *records, size_t list)
{
    struct record_key header = header_of(list);
    struct record_key chunk = record_key_at(header, CHUNK_FIRST_POSITION);
    struct buffer value = {0}, item = {0};
    struct name bytes = {0};
    encode_u64(&value, JOB_COUNT);
    buffer_append(&value, item_create(records, name_of(list, &bytes).bytes, &item));
    records_put(records, record_key_slice(&header), buffer_slice(&value));

    value.size = 0;
    encode_integer(&value, JOB_COUNT, CHUNK_COUNT_SIZE);
    for (size_t job = list; job < list + JOB_COUNT; job++)
        buffer_append(&value, item_create(records, rig_job(rig, job, job_size_of(list)), &item));
    records_put(records, record_key_slice(&chunk), buffer_slice(&value));
    buffer_fini(&value);
    buffer_fini(&item);
}

static struct records *begin_raw(struct rig *rig)
{
    struct records *records;
    rig_close(rig);
    assert_int_equal(
        records_open(&records, &(struct records_options){DIRECTORY, GIB, false}, &rig->reply), 0);
    records_begin(records);
    return records;
}

static void end_raw(struct records *records)
{
    assert_int_equal(records_commit(records), 0);
    records_close(records);
}

/* Puts a malformed header among the lists of a database, at which the migration fails. What that
 * commit had done is dropped, as in a crash. Returns how many lists earlier commits have done. */
static uint64_t cut_short_at(struct rig *rig, unsigned database)
{
    struct record_key obstacle = {.prefix = {'l', (char)database}};
    struct records *records = begin_raw(rig);
    records_put(records, record_key_slice(&obstacle), SLICE(""));
    end_raw(records);

    assert_refused(DIRECTORY, -EBADMSG, "bring the store up to date");

    records = begin_raw(rig);
    records_delete(records, record_key_slice(&obstacle));
    uint64_t done = 0;
    struct slice value;
    for (size_t list = 0; list < LIST_COUNT; list++) {
        struct record_key header = header_of(list);
        done += !records_get(records, record_key_slice(&header), &value);
    }
    end_raw(records);
    return done;
}

static void test_migration_cut_short_at_any_commit_goes_on(void **state)
{
    struct rig *rig = *state;
    struct records *records = begin_raw(rig);
    for (size_t list = 0; list < LIST_COUNT; list++)
        put_list(rig, records, list);
    end_raw(records);

    assert_int_equal(cut_short_at(rig, 1), 0);
    assert_in_range(cut_short_at(rig, 8), 1, LIST_COUNT / 2);
    assert_in_range(cut_short_at(rig, KEY_DATABASE_COUNT), LIST_COUNT / 2, LIST_COUNT - 1);

    /* The second time it has ended, but the store has no identity yet. */
    rig_open(rig, GIB);
    rig_start(rig, GIB);
    assert_int_equal(keyspace_count(rig->keyspace), LIST_COUNT);
    struct name bytes = {0};
    for (size_t list = 0; list < LIST_COUNT; list++) {
        struct key_name name = name_of(list, &bytes);
        assert_int_equal(rig_length(rig, name), JOB_COUNT);
        rig_take(rig, name, list, list + JOB_COUNT, job_size_of(list));
    }
    rig_commit(rig);
    rig_assert_empty(rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORE_TEST(test_migration_cut_short_at_any_commit_goes_on),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
