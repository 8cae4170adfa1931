#include "tests/sim/stranger.h"

#include "tests/sim/network.h"
#include "tests/sim/process.h"

void stranger_start(struct sim *sim)
{
    process_new(sim, NODE_STRANGER);
}

struct link *stranger_connect(struct sim *sim, enum node node)
{
    struct address address = sim_address(sim, node);
    struct link *link = network_dial(sim->hosts[NODE_STRANGER].process, 0, LINK_DIRECT, &address);
    sim_advance_ms(sim, 1);
    return link;
}

bool stranger_is_connected(const struct link *link)
{
    return network_is_open(link);
}

void stranger_send(struct sim *sim, struct link *link, struct slice frame)
{
    struct blob *copy = blob_copy(frame);
    network_send(link, copy);
    blob_unref(copy);
    sim_advance_ms(sim, 1);
}

void stranger_record(struct sim *sim)
{
    sim->is_recording = true;
}

size_t stranger_replay(struct sim *sim, enum node from, enum node to)
{
    sim->is_recording = false;
    struct link *link = NULL;
    size_t count = 0;
    const struct recorded_frame *recorded;
    for (size_t i = 0; (recorded = ring_at(&sim->recording, i)); i++) {
        if (recorded->from != from)
            continue;
        if (!link || !stranger_is_connected(link))
            link = stranger_connect(sim, to);
        stranger_send(sim, link, recorded->frame->bytes);
        count++;
    }
    return count;
}

size_t stranger_count_dials(const struct sim *sim)
{
    return sim->dials_to_stranger;
}

size_t stranger_count_frames(const struct sim *sim, enum wire_kind kind)
{
    size_t count = 0;
    const struct blob *frame;
    for (size_t i = 0; (frame = pointers_at(&sim->overheard, i)); i++)
        count += wire_kind_of(frame->bytes) == (int)kind;
    return count;
}
