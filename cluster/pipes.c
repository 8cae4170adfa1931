#include "cluster/pipes.h"

#include "cluster/handshake.h"
#include "common/memory.h"

/* Each can make NNG hold one frame. */
#define MAX_UNPROVEN 64

static struct pipe *pipe_of(struct list *link)
{
    return CONTAINER_OF(link, struct pipe, link);
}

void pipes_fini(struct cluster *cluster)
{
    LIST_FOR_EACH (link, &cluster->pipes)
        pipes_forget(pipe_of(link));
}

static void close_unproven(struct cluster *cluster, struct pipe *pipe)
{
    cluster->status.unproven_closed++;
    pipes_close(cluster, pipe);
}

/* The oldest goes, not the newest, so that idle outsiders cannot keep a member out. */
static void make_room(struct cluster *cluster)
{
    struct pipe *oldest = NULL;
    size_t unproven = 0;
    LIST_FOR_EACH (link, &cluster->pipes)
        if (!pipe_of(link)->member && unproven++ == 0)
            oldest = pipe_of(link);
    if (unproven >= MAX_UNPROVEN)
        close_unproven(cluster, oldest);
}

void pipes_add(struct cluster *cluster, uint64_t id, const struct address *remote)
{
    make_room(cluster);
    struct pipe *pipe = NEW(struct pipe);
    pipe->id = id;
    pipe->remote = *remote;
    pipe->opened_at = cluster->awake_us;
    list_append(&cluster->pipes, &pipe->link);
}

struct pipe *pipes_find(const struct cluster *cluster, uint64_t id)
{
    LIST_FOR_EACH (link, &cluster->pipes)
        if (pipe_of(link)->id == id)
            return pipe_of(link);
    return NULL;
}

bool pipes_has_any_of(const struct cluster *cluster, const struct member *member)
{
    LIST_FOR_EACH (link, &cluster->pipes)
        if (pipe_of(link)->member == member)
            return true;
    return false;
}

void pipes_prove(struct cluster *cluster, struct pipe *pipe, struct member *member,
                 enum link_kind kind)
{
    LIST_FOR_EACH (link, &cluster->pipes) {
        struct pipe *other = pipe_of(link);
        if (other != pipe && other->member == member && other->kind == kind)
            pipes_close(cluster, other);
    }
    pipe->member = member;
    pipe->kind = kind;
}

void pipes_forget(struct pipe *pipe)
{
    list_remove(&pipe->link);
    free(pipe);
}

void pipes_close(struct cluster *cluster, struct pipe *pipe)
{
    cluster->options.network.close_pipe(cluster->options.network.context, pipe->id);
    pipes_forget(pipe);
}

void pipes_close_all_of(struct cluster *cluster, const struct member *member)
{
    LIST_FOR_EACH (link, &cluster->pipes)
        if (pipe_of(link)->member == member)
            pipes_close(cluster, pipe_of(link));
}

void pipes_tick(struct cluster *cluster)
{
    LIST_FOR_EACH (link, &cluster->pipes) {
        struct pipe *pipe = pipe_of(link);
        if (!pipe->member && awake_since(cluster, pipe->opened_at) > handshake_timeout_us(cluster))
            close_unproven(cluster, pipe);
    }
}
