#include "server/store/disk/store_space.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "server/store/disk/store_format.h"

#define LEAST_HEADROOM (8 * MIB)
#define MAX_REPLICATED_REWRITE (256 * MIB)
#define MAX_EXCESS (16 * MIB)
#define GROWTH_STEP (4 * MIB)

/* Deleting rewrites the tree's pages around what it deletes, and lists every page that it frees. */
static size_t headroom(const struct store_space *space)
{
    return LEAST_HEADROOM + (space->contents_size + space->added_size) / 32;
}

static bool allocate(struct store_space *space, size_t file_size)
{
    if (file_size <= space->file_size)
        return true;
    struct stat before;
    if (file_size > space->max_file_size || fstat(space->fd, &before) != 0)
        return false;
    off_t more = (off_t)(file_size - space->file_size);
    if (posix_fallocate(space->fd, (off_t)space->file_size, more) == 0) {
        space->file_size = file_size;
        return true;
    }
    /* A failed attempt may have taken all that the disk had left. */
    UNUSED int ignored = ftruncate(space->fd, before.st_size);
    return false;
}

/* A failed allocation is slow, and fills the disk for everyone while it lasts. */
static size_t reachable_size(const struct store_space *space)
{
    struct statvfs disk;
    if (fstatvfs(space->fd, &disk) != 0 || disk.f_blocks == 0)
        return SIZE_MAX;
    return space->file_size + disk.f_bavail * disk.f_frsize;
}

static bool grow_to(struct store_space *space, size_t file_size)
{
    if (file_size <= space->file_size)
        return true;
    /* A backup that was killed would keep pages from being reused for ever. */
    mdb_reader_check(space->environment, NULL);
    /* What a transaction announces is generous, and must not take all of the log's room. */
    size_t reachable = reachable_size(space);
    reachable -= MIN(reachable, space->log_margin / 2);
    size_t ample = roundup(file_size, GROWTH_STEP);
    size_t least = roundup(file_size, space->page_size);
    return (ample <= reachable && allocate(space, ample)) ||
           (least <= reachable && allocate(space, least));
}

static int on_reader_line(const char *line UNUSED, void *count)
{
    ++*(size_t *)count;
    return 0;
}

static bool has_readers(MDB_env *environment)
{
    size_t lines = 0;
    mdb_reader_list(environment, on_reader_line, &lines);
    return lines > 1; /* the first is a heading */
}

/* The pages of the free list itself, and those of the last commit, which LMDB still protects. */
static size_t count_held_pages(MDB_txn *snapshot)
{
    MDB_stat free_list;
    MDB_cursor *cursor;
    MDB_val key, entry;
    CHECK(mdb_stat(snapshot, LMDB_FREE_DATABASE, &free_list) == 0);
    CHECK(mdb_cursor_open(snapshot, LMDB_FREE_DATABASE, &cursor) == 0);
    size_t count = lmdb_page_count(&free_list);
    if (mdb_cursor_get(cursor, &key, &entry, MDB_LAST) == 0)
        count += entry.mv_size / sizeof(size_t);
    mdb_cursor_close(cursor);
    return count;
}

static size_t measure_reusable(const struct store_space *space)
{
    MDB_txn *snapshot;
    if (has_readers(space->environment) ||
        mdb_txn_begin(space->environment, NULL, MDB_RDONLY, &snapshot) != 0)
        return 0;
    size_t held = (LMDB_META_PAGES + count_held_pages(snapshot)) * space->page_size;
    mdb_txn_abort(snapshot);
    return space->reached_size - MIN(space->reached_size, space->contents_size + held);
}

/* Whether `spare` bytes would be left once the transaction has written all it has announced. */
static bool secure(struct store_space *space, size_t spare, size_t more_rewritten)
{
    size_t rewritten = MIN(space->rewritten_size + more_rewritten, space->contents_size);
    size_t needed = space->reached_size + space->added_size + rewritten + spare;
    if (!space->disk_is_full) {
        if (grow_to(space, needed))
            return true;
        space->disk_is_full = true;
        space->reusable_size = measure_reusable(space);
    }
    return needed <= space->reusable_size || grow_to(space, needed - space->reusable_size);
}

static void measure(struct store_space *space)
{
    MDB_stat records;
    MDB_envinfo file;
    CHECK(mdb_env_stat(space->environment, &records) == 0);
    CHECK(mdb_env_info(space->environment, &file) == 0);
    space->page_size = records.ms_psize;
    space->contents_size = lmdb_page_count(&records) * space->page_size;
    space->reached_size = (file.me_last_pgno + 1) * space->page_size;
}

/* Enough to rewrite contents of that size all at once. */
static size_t map_size_for(size_t contents_size)
{
    size_t largest = MIN(contents_size, SIZE_MAX / 4);
    return roundup(2 * largest + largest / 8 + GIB, GROWTH_STEP);
}

static void grow_map(struct store_space *space)
{
    size_t size = map_size_for(space->max_size);
    if (size <= space->max_file_size)
        return;
    /* LMDB drops the old map first, and cannot go on if the new one fails. */
    void *trial = mmap(NULL, size, PROT_READ, MAP_SHARED, space->fd, 0);
    if (trial == MAP_FAILED)
        return;
    munmap(trial, size);
    CHECK(mdb_env_set_mapsize(space->environment, size) == 0);
    space->max_file_size = size;
}

void store_space_update(struct store_space *space)
{
    grow_map(space);
    measure(space);
    if (space->added_size > 0) {
        for (size_t i = COUNT_OF(space->borrowed_sizes) - 1; i > 0; i--)
            space->borrowed_sizes[i] = space->borrowed_sizes[i - 1];
        space->borrowed_sizes[0] = 0;
    }
    space->added_size = 0;
    space->rewritten_size = 0;
    space->disk_is_full = false;
    secure(space, headroom(space) + GROWTH_STEP, 0);
}

int store_space_init(struct store_space *space, MDB_env *environment, size_t max_size)
{
    struct stat file;
    *space = (struct store_space){
        .environment = environment, .max_size = max_size, .least_capacity = SIZE_MAX};
    CHECK(mdb_env_get_fd(environment, &space->fd) == 0);
    if (fstat(space->fd, &file) != 0)
        return -errno;
    measure(space);

    /* The contents may be above a lowered limit. */
    space->max_file_size = map_size_for(MAX(max_size, space->reached_size));
    int result = mdb_env_set_mapsize(environment, space->max_file_size);
    if (result != 0)
        return store_format_errno(result);

    /* A copy of the file may have holes, so its length alone proves nothing. */
    if (!allocate(space, MIN((size_t)file.st_size, space->max_file_size)))
        space->file_size = MIN(space->reached_size, (size_t)file.st_size);
    store_space_update(space);
    return 0;
}

size_t store_space_capacity(const struct store_space *space)
{
    size_t reachable = reachable_size(space);
    size_t spare = space->log_margin + LEAST_HEADROOM + 2 * GROWTH_STEP + reachable / 32;
    return MIN(space->max_size, reachable - MIN(reachable, spare));
}

static int check_growth(struct store_space *space, size_t size, size_t excess, size_t spare)
{
    size_t total = space->contents_size + space->added_size + size;
    total -= MIN(total, excess);
    if (size > space->max_size || total > space->max_size)
        return -EDQUOT;
    return total <= space->least_capacity && secure(space, spare + size + size / 32, 0) ? 0
                                                                                        : -ENOSPC;
}

int store_space_check_add(struct store_space *space, size_t size)
{
    return check_growth(space, size, 0, headroom(space));
}

int store_space_check_exceed(struct store_space *space, size_t size)
{
    size_t excess = MIN(space->max_size / 2, MAX_EXCESS);
    for (size_t i = 0; i < COUNT_OF(space->borrowed_sizes); i++)
        excess += space->borrowed_sizes[i];
    return check_growth(space, size, excess, headroom(space) / 8 * 5);
}

int store_space_check_rewrite(struct store_space *space, size_t size)
{
    /* The changes of a replicated store pass through memory, and through each copy's log. */
    if (space->least_capacity != SIZE_MAX && size > MAX_REPLICATED_REWRITE)
        return -E2BIG;
    return secure(space, headroom(space) / 2, size) ? 0 : -ENOSPC;
}

int store_space_check_borrow(struct store_space *space, size_t size)
{
    return secure(space, headroom(space) / 4 + size, 0) ? 0 : -ENOSPC;
}

bool store_space_is_tight(struct store_space *space)
{
    return space->rewritten_size > 0 && !secure(space, headroom(space) / 4 * 3, 0);
}

bool store_space_is_ample(struct store_space *space)
{
    size_t limit = MIN(space->max_size, space->least_capacity);
    size_t margin = MIN(limit / 2, GIB);
    return space->contents_size + space->added_size < limit - margin &&
           secure(space, headroom(space), 0) && !space->disk_is_full;
}
