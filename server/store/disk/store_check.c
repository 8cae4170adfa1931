#include "server/store/disk/store_check.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/memory.h"
#include "server/store/disk/store_format.h"
#include "server/store/disk/store_pages.h"

/* The child's exit status is one of these, or else an errno. */
enum verdict {
    SOUND = 0,
    NOT_LMDB = 200,
    FOREIGN,
    NEWER,
    LARGE_PAGES,
    BAD_RECORDS,
    BAD_FREE_PAGES,
};

static bool records_are_sound(MDB_cursor *cursor, const MDB_stat *expected,
                              struct page_audit *audit)
{
    MDB_txn *transaction = mdb_cursor_txn(cursor);
    MDB_dbi records = mdb_cursor_dbi(cursor);
    MDB_val key, stored, found, previous = {0};
    size_t count = 0;
    int result = mdb_cursor_get(cursor, &key, &stored, MDB_FIRST);
    for (; result == 0; result = mdb_cursor_get(cursor, &key, &stored, MDB_NEXT)) {
        if (!store_format_verify(key, stored) || !page_audit_record(audit, key, stored))
            return false;
        if (count++ > 0 && mdb_cmp(transaction, records, &previous, &key) >= 0)
            return false;
        /* A walk does not read the keys in branch pages; a search does. */
        if (mdb_get(transaction, records, &key, &found) != 0 || found.mv_data != stored.mv_data)
            return false;
        previous = key;
    }
    return result == MDB_NOTFOUND && count == expected->ms_entries &&
           audit->overflow_pages == expected->ms_overflow_pages;
}

/* Marks the pages that `entry` lists, and takes them off `unexplained`. */
static bool mark_free_pages(MDB_val entry, uint8_t *marks, size_t last_page, size_t *unexplained)
{
    size_t count;
    memcpy(&count, entry.mv_data, sizeof(count));
    if (count >= entry.mv_size / sizeof(size_t))
        return false;
    for (size_t i = 1; i <= count; i++) {
        size_t page;
        memcpy(&page, (char *)entry.mv_data + i * sizeof(page), sizeof(page));
        uint8_t bit = (uint8_t)(1 << page % CHAR_BIT);
        if (page < LMDB_META_PAGES || page > last_page || marks[page / CHAR_BIT] & bit)
            return false;
        marks[page / CHAR_BIT] |= bit;
    }
    *unexplained -= count;
    return true;
}

/* Each page must be in use or be listed as free once: LMDB would overwrite a page listed wrongly.
 */
static bool free_pages_are_sound(MDB_txn *transaction, size_t record_pages,
                                 struct page_audit *audit)
{
    MDB_envinfo file;
    MDB_stat free_list;
    MDB_cursor *cursor;
    if (mdb_env_info(mdb_txn_env(transaction), &file) != 0 ||
        mdb_stat(transaction, LMDB_FREE_DATABASE, &free_list) != 0 ||
        mdb_cursor_open(transaction, LMDB_FREE_DATABASE, &cursor) != 0)
        return false;

    size_t unexplained =
        file.me_last_pgno + 1 - LMDB_META_PAGES - record_pages - lmdb_page_count(&free_list);
    uint8_t *marks = memory_new_zeroed(file.me_last_pgno / CHAR_BIT + 1, 1);
    MDB_val key, entry;
    size_t count = 0;
    audit->overflow_pages = 0;
    int result;
    while ((result = mdb_cursor_get(cursor, &key, &entry, MDB_NEXT)) == 0)
        if (++count > free_list.ms_entries || !page_audit_record(audit, key, entry) ||
            !mark_free_pages(entry, marks, file.me_last_pgno, &unexplained))
            break;
    free(marks);
    return result == MDB_NOTFOUND && unexplained == 0 &&
           audit->overflow_pages == free_list.ms_overflow_pages;
}

/* Releases nothing, since the process ends. */
static int examine(const char *directory)
{
    MDB_env *environment;
    MDB_cursor *cursor;
    MDB_stat records;
    int result = mdb_env_create(&environment);
    /* LMDB raises this to what the file needs; it would otherwise take the size last used. */
    if (result == 0)
        result = mdb_env_set_mapsize(environment, MIB);
    if (result == 0)
        result = mdb_env_open(environment, directory, MDB_RDONLY | MDB_NOLOCK, 0);
    /* LMDB takes an empty file for a new one, and fails to write its header. */
    if (result < 0 || result == EBADF)
        return NOT_LMDB;
    if (result != 0)
        return result;
    if (store_format_begin(environment, MDB_RDONLY, &cursor) != 0 ||
        mdb_env_stat(environment, &records) != 0)
        return BAD_RECORDS;

    uint32_t version = store_format_get_label(cursor).version;
    if (version == 0 || version > STORE_VERSION)
        return version == 0 ? FOREIGN : NEWER;
    /* Larger pages than ours need not be aligned in memory, so their headers cannot be found. */
    if (records.ms_psize > sysconf(_SC_PAGESIZE))
        return LARGE_PAGES;
    struct page_audit audit = {.page_size = records.ms_psize};
    if (!records_are_sound(cursor, &records, &audit))
        return BAD_RECORDS;
    if (!free_pages_are_sound(mdb_cursor_txn(cursor), lmdb_page_count(&records), &audit))
        return BAD_FREE_PAGES;
    return SOUND;
}

static _Noreturn void run_child(const char *directory)
{
    /* Die quietly: with no handler of the parent's, no core file and no line from LMDB. */
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    prctl(PR_SET_DUMPABLE, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    /* This also lets go of the parent's sockets, so that closing one still takes effect. */
    closefrom(0);
    _exit(examine(directory));
}

static int refuse(struct buffer *error, int code, const char *reason)
{
    buffer_printf(error, STORE_DATA_FILE " %s; it was left untouched", reason);
    return code;
}

static int explain_failure(struct buffer *error, int number)
{
    buffer_printf(error, "cannot check " STORE_DATA_FILE ": %s", strerror(number));
    return -number;
}

static int explain_signal(struct buffer *error, int number)
{
    switch (number) {
    case SIGBUS:
        return refuse(error, -EBADMSG, "is damaged: it is cut short or cannot be read");
    case SIGSEGV:
    case SIGABRT:
    case SIGFPE:
        return refuse(error, -EBADMSG, "is damaged: its pages are corrupt");
    default:
        return explain_failure(error, EINTR);
    }
}

static int explain_verdict(struct buffer *error, int verdict)
{
    switch (verdict) {
    case SOUND:
        return 0;
    case NOT_LMDB:
        return refuse(error, -EBADMSG, "is damaged or is not a store: it has no valid header");
    case FOREIGN:
        return refuse(error, -EBADMSG, "is damaged or is another program's: it has no version");
    case NEWER:
        return refuse(error, -EPROTO, "was written by a newer release of fanbus");
    case LARGE_PAGES:
        return refuse(error, -EBADMSG,
                      "has larger pages than this machine: use mdb_dump and mdb_load");
    case BAD_RECORDS:
        return refuse(error, -EBADMSG, "is damaged: records are missing or corrupt");
    case BAD_FREE_PAGES:
        return refuse(error, -EBADMSG, "is damaged: its list of free pages is corrupt");
    default:
        return explain_failure(error, verdict);
    }
}

int store_check(const char *directory, struct buffer *error)
{
    pid_t child = fork();
    if (child == 0)
        run_child(directory);
    int status;
    if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0)
        return explain_failure(error, errno);
    return WIFEXITED(status) ? explain_verdict(error, WEXITSTATUS(status))
                             : explain_signal(error, WTERMSIG(status));
}
