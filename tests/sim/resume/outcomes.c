#include "tests/sim/resume/outcomes.h"

#include "tests/sim/checker.h"
#include "tests/sim/resume/claims.h"
#include "tests/sim/resume/history.h"
#include "tests/sim/resume/topics.h"

/* What a kept message takes besides its bytes, and a topic for having any, generously. */
#define MESSAGE_COST 160
#define TOPIC_COST 512

void outcomes_on_replay(const struct stream *stream, enum sim_topic topic,
                        const struct publication *publication)
{
    if (stream->record.unwanted & ONLY(topic) && stream_is_current(stream) &&
        publication->sent_us < stream->record.requested_us)
        checker_fail(process_of(stream), "kept: %s has given up %s, and is replayed #%zu",
                     stream->subscriber->name, topics_label(topic), publication->id);
}

static bool has_window_passed(const struct sim *sim, const struct claim *claim)
{
    return sim->now_us + SLACK_US >= claim->heard_us + settings_of(sim)->window_us ||
           claim->lapsed_us > claim->needed_us;
}

/* Half of max-resume-size is for messages by topic, and the topics that are dropped from are at
 * least half as large as the largest. */
static bool has_size_passed(const struct sim *sim, const struct claim *claim, enum sim_topic topic)
{
    size_t size = TOPIC_COST;
    const struct publication *publication;
    for (size_t i = 0; (publication = pointers_at(&sim->subscribers->publications, i)); i++)
        if (publication->topics & ONLY(topic) &&
            publication->sent_us + claims_repeats_us(sim) >= claim->needed_us)
            size += publication->bulks->bytes.size * 9 / 8 + MESSAGE_COST;
    return size > settings_of(sim)->max_size / 2 / SIM_TOPICS / 2;
}

/* The nodes that answered the look-up, and had to hold the claim's backlog as far as they got it.
 */
static uint64_t find_survivors(const struct stream *stream, enum sim_topic topic)
{
    const struct sim *sim = sim_of(stream->worker);
    const struct claim *claim = &stream->subscriber->claims[topic];
    if (has_size_passed(sim, claim, topic))
        return 0;
    return claim->holders & stream->record.in_reach & history_find_whole(sim, claim->needed_us) &
           history_find_past(stream->worker, stream->record.requested_us);
}

/* Those that had to hold all of it. None need, if a connection that the subscriber had left has
 * subscribed since, and may have quit. */
static uint64_t find_holders(const struct stream *stream, enum sim_topic topic)
{
    const struct claim *claim = &stream->subscriber->claims[topic];
    if (claim->stream->record.is_overtaken || has_window_passed(sim_of(stream->worker), claim))
        return 0;
    return find_survivors(stream, topic) &
           history_find_past(claim->stream->worker, stream->record.requested_us);
}

/* One holder replays all of a request, or it starts afresh as a whole. It may do so for a topic
 * that is not owed, if some node still has it from earlier. */
static void on_failure(struct stream *stream)
{
    unsigned owed = claims_recorded(stream, stream->record.owed);
    uint64_t holders = owed ? UINT64_MAX : 0;
    FOR_EACH_TOPIC (topic, owed)
        holders &= find_holders(stream, topic);
    if (holders && stream_is_current(stream) &&
        !(stream->endpoint.requested & ~(owed | stream->record.unwanted)))
        checker_fail(process_of(stream),
                     "afresh: %s starts afresh, and processes %#zx were up throughout",
                     stream->subscriber->name, (size_t)holders);
    claims_forfeit(stream, stream->endpoint.requested);
    /* Once said, it need not be said again for the other topics that are lost by now. */
    FOR_EACH_TOPIC (topic, claims_recorded(stream, ~stream->endpoint.topics))
        if (!find_holders(stream, topic) &&
            stream->subscriber->claims[topic].stream->id < stream->id)
            claims_forfeit(stream, ONLY(topic));
}

/* What may be missing is from a node that is out of reach, and no holder in reach has run it. */
static void on_doubt(const struct stream *stream)
{
    const struct sim_subscriber *subscriber = stream->subscriber;
    uint64_t in_reach = stream->record.in_reach;
    const struct sim_expectations *expected = &subscriber->sim->expectations;
    if (expected->no_disconnects && expected->all_in_step && !expected->may_start_alone)
        checker_fail(process_of(stream), "doubt: %s resumes in doubt, and nothing was lost",
                     subscriber->name);
    FOR_EACH_TOPIC (topic, stream->endpoint.requested) {
        uint64_t holders = find_survivors(stream, topic);
        struct publication *publication;
        for (size_t i = 0;
             (publication = pointers_at(&subscriber->sim->subscribers->publications, i)); i++)
            if (!(in_reach & process_bit(publication->source->server->process)) &&
                !(publication->run_by & holders))
                publication->readings[subscriber->id][topic].is_excused = true;
    }
}

static void check_counted(struct server *server)
{
    uint64_t counted = 0;
    for (enum stat_id stat = STAT_RESUMED_DOUBT; stat <= STAT_RESUME_UNKNOWN; stat++)
        counted += stats_total(&server->stats_set, stat);
    if (counted <= server->counted)
        checker_fail(server->process, "silence: no counter agrees with the log");
    server->counted = counted;
}

void outcomes_on_log(struct process *process, const char *line)
{
    const struct worker *worker = process->server->answered_worker;
    bool is_failure = strstr(line, "starts afresh") != NULL;
    if (!is_failure && !strstr(line, "may have had messages"))
        return;
    check_counted(process->server);
    struct stream *stream;
    for (size_t i = 0; (stream = pointers_at(&worker->streams, i)); i++)
        if (stream->endpoint.requested && strstr(line, stream->subscriber->name))
            (is_failure ? on_failure(stream) : on_doubt(stream));
}

/* A topic counts as new once its client has been back for a whole window without asking for it, or
 * if a connection that the client had left has subscribed since, and may have quit. */
void outcomes_on_afresh(struct stream *stream, enum sim_topic topic)
{
    const struct sim *sim = sim_of(stream->worker);
    stream->record.afresh |= ONLY(topic);
    if (!claims_recorded(stream, stream->record.owed & ONLY(topic)))
        return;
    if (stream_is_current(stream) && !stream->subscriber->claims[topic].was_overtaken &&
        sim->now_us + SLACK_US < stream->record.opened_us + settings_of(sim)->window_us)
        checker_fail(process_of(stream), "silence: %s starts afresh on %s, and nobody says so",
                     stream->subscriber->name, topics_label(topic));
    claims_forfeit(stream, ONLY(topic));
}
