#include "cluster/consensus/apply.h"

void apply_order(struct consensus *consensus, enum machine_event_type type, uint64_t number,
                 struct buffer *data, const struct log_position *position)
{
    struct machine_event event = {type, number, data ? blob_from_buffer(data) : NULL, NULL};
    if (position) {
        struct buffer encoded = {0};
        log_position_encode(position, &encoded);
        event.position = blob_from_buffer(&encoded);
    }
    consensus->awaited_count +=
        type == MACHINE_REWIND || type == MACHINE_FOUND || type == MACHINE_INSTALL;
    if (type == MACHINE_APPLY || type == MACHINE_REFILL)
        consensus->untaken_size += event.data->bytes.size;
    consensus->options.to_machine(consensus->options.context, event);
    blob_unref(event.data);
    blob_unref(event.position);
}

static bool is_part(const struct wal *wal, uint64_t index)
{
    const struct wal_place *place = wal_find(wal, index);
    return place && place->kind == ENTRY_PART;
}

void apply_gather(struct wal *wal, uint64_t *next, uint64_t through, struct buffer *out,
                  size_t enough)
{
    for (uint64_t end = 0; *next <= through && (!out || out->size < enough); ++*next) {
        for (end = MAX(end, *next); end <= through && is_part(wal, end);)
            end++;
        if (end > through)
            return;
        if (out && wal_find(wal, end)->kind == ENTRY_CHANGES)
            buffer_append(out, wal_read(wal, *next).data);
        else
            *next = end;
    }
}

bool apply_is_whole(const struct consensus *consensus)
{
    return consensus->next_to_apply == consensus->applied.index + 1;
}

static void move_position(struct consensus *consensus)
{
    struct log_position *applied = &consensus->applied;
    struct wal *wal = &consensus->wal;
    while (applied->index + 1 < consensus->next_to_apply) {
        const struct wal_place *place = wal_find(wal, ++applied->index);
        applied->term = place->term;
        if (place->kind == ENTRY_CONFIGURATION)
            configuration_decode(&applied->configuration,
                                 &(struct decoder){.rest = wal_read(wal, applied->index).data});
    }
}

void apply_committed(struct consensus *consensus)
{
    struct wal *wal = &consensus->wal;
    uint64_t committed = adapter_committed(consensus->adapter);
    if (consensus->office.is_serving) {
        apply_gather(wal, &consensus->next_to_apply, committed, NULL, 0);
        move_position(consensus);
        return;
    }
    while (consensus->untaken_size < window_size(consensus)) {
        struct buffer changes = {0};
        uint64_t before = consensus->next_to_apply;
        apply_gather(wal, &consensus->next_to_apply, committed, &changes,
                     window_size(consensus) / 4);
        bool is_whole = !is_part(wal, consensus->next_to_apply - 1);
        if (is_whole)
            move_position(consensus);
        if (consensus->next_to_apply == before || wal->error != 0) {
            buffer_fini(&changes);
            return;
        }
        apply_order(consensus, MACHINE_APPLY, 0, &changes, is_whole ? &consensus->applied : NULL);
    }
}

int consensus_replay(const struct wal_disk *disk, struct slice position,
                     void (*apply)(void *context, struct slice changes), void *context)
{
    struct wal wal;
    struct log_position from;
    struct buffer changes = {0};
    wal_open(&wal, disk);
    bool follows = log_position_decode(&from, position) && from.group == wal.group &&
                   (from.index + 1 == wal.first || wal_term_at(&wal, from.index) == from.term);
    for (uint64_t next = from.index + 1, before = 0; follows && next != before && wal.error == 0;) {
        before = next;
        changes.size = 0;
        apply_gather(&wal, &next, wal_last(&wal), &changes, disk->segment_size);
        apply(context, buffer_slice(&changes));
    }
    buffer_fini(&changes);
    wal_close(&wal);
    return wal.error;
}
