#include "server/store/types/group_lag.h"

#include "server/store/types/stream.h"

/* How many entries were added up to and with `id`. */
static int64_t count_up_to(const struct key *stream, struct stream_id first_id, struct stream_id id)
{
    struct stream_state state = stream_state(stream);
    int64_t added = (int64_t)state.added_count, length = (int64_t)stream->record.length;
    if (added == 0 || (length == 0 && !stream_id_less(state.last_id, id)))
        return added;
    if (!stream_id_equal(id, STREAM_ID_MIN) && stream_id_less(id, state.max_deleted_id))
        return GROUP_UNKNOWN;
    if (stream_id_equal(id, state.last_id))
        return added;
    if (!stream_id_less(state.max_deleted_id, first_id) || stream_id_less(first_id, id))
        return GROUP_UNKNOWN;
    return added - length + stream_id_equal(id, first_id);
}

/* Whether its own count can be carried on from. */
static bool is_count_good(const struct group *group)
{
    struct stream_id deleted = stream_state(group->stream).max_deleted_id;
    return group->read_count != GROUP_UNKNOWN &&
           (stream_id_equal(deleted, STREAM_ID_MIN) || stream_id_less(deleted, group->last_id));
}

void group_advance(struct group *group, struct stream_id first_id, struct stream_id id)
{
    if (is_count_good(group) && !stream_id_less(group->last_id, first_id))
        group->read_count += group->read_count < INT64_MAX;
    else
        group->read_count = count_up_to(group->stream, first_id, id);
    group->last_id = id;
}

int64_t group_lag(const struct group *group)
{
    const struct key *stream = group->stream;
    struct stream_state state = stream_state(stream);
    struct stream_id first_id = stream_id_at(stream, 0);
    if (stream->record.length == 0 || (stream_id_less(group->last_id, first_id) &&
                                       stream_id_less(state.max_deleted_id, first_id)))
        return (int64_t)stream->record.length;
    int64_t read =
        is_count_good(group) ? group->read_count : count_up_to(stream, first_id, group->last_id);
    return read == GROUP_UNKNOWN ? GROUP_UNKNOWN : MAX((int64_t)state.added_count - read, 0);
}
