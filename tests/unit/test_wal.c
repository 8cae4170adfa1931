#include <errno.h>

#include "cluster/consensus/wal_record.h"
#include "common/memory.h"
#include "tests/sim/store/memory_file.h"
#include "tests/testing.h"

#define SEGMENT_SIZE (16 * KIB)
#define ID 7
#define GROUP 9
#define DATA_SIZE 200

struct fixture {
    struct memory_file file;
    struct wal wal;
};

static int reopen(struct fixture *fixture)
{
    struct wal_disk disk = memory_file_disk(&fixture->file, SEGMENT_SIZE);
    wal_close(&fixture->wal);
    return wal_open(&fixture->wal, &disk);
}

static int set_up(void **state)
{
    struct fixture *fixture = *state = NEW(struct fixture);
    assert_int_equal(reopen(fixture), 0);
    wal_renew(&fixture->wal, ID, "a");
    wal_reset(&fixture->wal, GROUP, 0);
    return wal_sync(&fixture->wal);
}

static int tear_down(void **state)
{
    struct fixture *fixture = *state;
    wal_close(&fixture->wal);
    memory_file_erase(&fixture->file);
    free(fixture);
    return 0;
}

static struct slice make_data(char *data, uint64_t index, uint64_t term)
{
    return (struct slice){memset(data, (uint8_t)(index * 7 + term), DATA_SIZE), DATA_SIZE};
}

static void append(struct wal *wal, uint64_t first, uint64_t last, uint64_t term)
{
    char data[DATA_SIZE];
    for (uint64_t index = first; index <= last; index++)
        wal_append(wal, index, (struct entry){term, ENTRY_CHANGES, make_data(data, index, term)});
}

static void commit(struct wal *wal, uint64_t first, uint64_t last, uint64_t term)
{
    append(wal, first, last, term);
    assert_int_equal(wal_sync(wal), 0);
}

static void assert_holds(struct wal *wal, uint64_t first, uint64_t last, uint64_t term)
{
    char data[DATA_SIZE];
    for (uint64_t index = first; index <= last; index++) {
        assert_int_equal(wal_term_at(wal, index), term);
        assert_true(slice_equal(wal_read(wal, index).data, make_data(data, index, term)));
    }
}

/* For a log whose slots have each been used once. */
static size_t offset_of(const struct wal *wal, uint64_t index)
{
    return wal_slot_offset(wal, 0) + wal_find(wal, index)->offset - SEGMENT_SIZE;
}

static void flip(struct fixture *fixture, size_t offset)
{
    fixture->file.cached.data[offset] ^= 1;
}

static void test_what_was_synced_comes_back(void **state)
{
    struct fixture *fixture = *state;
    struct wal *wal = &fixture->wal;
    wal_set_term(wal, 3, 42);
    commit(wal, 1, 200, 3);
    assert_int_equal(reopen(fixture), 0);
    assert_string_equal(wal->name, "a");
    assert_true(wal->id == ID && wal->group == GROUP && wal->term == 3 && wal->vote == 42);
    assert_int_equal(wal_last(wal), 200);
    assert_holds(wal, 1, 200, 3);
}

static void test_torn_tail_is_dropped_and_never_returns(void **state)
{
    struct fixture *fixture = *state;
    struct wal *wal = &fixture->wal;
    commit(wal, 1, 5, 1);
    commit(wal, 6, 20, 1);
    size_t torn = offset_of(wal, 8);
    flip(fixture, torn);
    assert_int_equal(reopen(fixture), 0);
    assert_int_equal(wal_last(wal), 7);

    commit(wal, 8, 9, 2);
    assert_int_equal(reopen(fixture), 0);
    assert_int_equal(wal_last(wal), 9);
    assert_holds(wal, 1, 7, 1);
    assert_holds(wal, 8, 9, 2);
}

static void test_damage_before_the_last_sync_is_refused(void **state)
{
    struct fixture *fixture = *state;
    struct wal *wal = &fixture->wal;
    commit(wal, 1, 100, 1);
    commit(wal, 101, 102, 1);
    const size_t offsets[] = {0, offset_of(wal, 1), offset_of(wal, 30) + DATA_SIZE,
                              offset_of(wal, 100), wal_slot_offset(wal, 1)};
    for (size_t i = 0; i < COUNT_OF(offsets); i++) {
        flip(fixture, offsets[i]);
        assert_int_equal(reopen(fixture), -EBADMSG);
        flip(fixture, offsets[i]);
        assert_int_equal(reopen(fixture), 0);
    }
}

static void test_damage_after_opening_fails_the_log(void **state)
{
    struct fixture *fixture = *state;
    struct wal *wal = &fixture->wal;
    commit(wal, 1, 100, 1);
    flip(fixture, offset_of(wal, 2) + DATA_SIZE);
    assert_int_equal(wal_read(wal, 2).data.size, 0);
    assert_int_equal(wal_sync(wal), -EBADMSG);
}

static void test_replaced_entries_stay_replaced(void **state)
{
    struct fixture *fixture = *state;
    struct wal *wal = &fixture->wal;
    commit(wal, 1, 150, 1);
    commit(wal, 40, 41, 2);
    assert_int_equal(reopen(fixture), 0);
    assert_int_equal(wal_last(wal), 41);
    assert_holds(wal, 1, 39, 1);
    assert_holds(wal, 40, 41, 2);
}

static void test_reset_drops_the_entries_and_keeps_the_vote(void **state)
{
    struct fixture *fixture = *state;
    struct wal *wal = &fixture->wal;
    wal_set_term(wal, 3, 42);
    commit(wal, 1, 100, 3);
    wal_reset(wal, GROUP, 500);
    commit(wal, 501, 502, 3);
    assert_int_equal(reopen(fixture), 0);
    assert_true(wal->first == 501 && wal->term == 3 && wal->vote == 42);
    assert_holds(wal, 501, 502, 3);
}

static void test_renewed_log_has_nothing_of_the_old(void **state)
{
    struct fixture *fixture = *state;
    struct wal *wal = &fixture->wal;
    wal_set_term(wal, 3, 42);
    commit(wal, 1, 100, 3);
    wal_renew(wal, ID + 1, "a");
    assert_int_equal(reopen(fixture), 0);
    assert_true(wal->id == ID + 1 && wal->group == 0 && wal->term == 0 && wal_last(wal) == 0);
}

static void test_slots_are_used_again(void **state)
{
    struct fixture *fixture = *state;
    struct wal *wal = &fixture->wal;
    for (uint64_t last = 10; last <= 2000; last += 10) {
        commit(wal, last - 9, last, 1);
        wal_compact(wal, last - MIN(last, 50));
    }
    assert_in_range(fixture->file.cached.size, 0, wal_slot_offset(wal, 3));
    assert_int_equal(reopen(fixture), 0);
    assert_int_equal(wal_last(wal), 2000);
    assert_holds(wal, 1950, 2000, 1);
}

static void test_file_shrinks_after_a_backlog(void **state)
{
    struct fixture *fixture = *state;
    struct wal *wal = &fixture->wal;
    commit(wal, 1, 2000, 1);
    size_t largest = fixture->file.cached.size;
    for (uint64_t last = 2010; last <= 2200; last += 10) {
        commit(wal, last - 9, last, 1);
        wal_compact(wal, last - 9);
    }
    assert_in_range(fixture->file.cached.size, 0, largest / 3);
    assert_int_equal(reopen(fixture), 0);
    assert_holds(wal, 2191, 2200, 1);
}

static void test_full_disk_refuses_room_and_does_not_fail(void **state)
{
    struct fixture *fixture = *state;
    struct wal *wal = &fixture->wal;
    fixture->file.is_full = true;
    assert_false(wal_reserve(wal, 1, SEGMENT_SIZE));
    fixture->file.is_full = false;
    assert_true(wal_reserve(wal, 1, SEGMENT_SIZE));
    assert_int_equal(wal_sync(wal), 0);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(test_what_was_synced_comes_back),
        TEST(test_torn_tail_is_dropped_and_never_returns),
        TEST(test_damage_before_the_last_sync_is_refused),
        TEST(test_damage_after_opening_fails_the_log),
        TEST(test_replaced_entries_stay_replaced),
        TEST(test_reset_drops_the_entries_and_keeps_the_vote),
        TEST(test_renewed_log_has_nothing_of_the_old),
        TEST(test_slots_are_used_again),
        TEST(test_file_shrinks_after_a_backlog),
        TEST(test_full_disk_refuses_room_and_does_not_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
