#include "tests/sim/resume/trace.h"

#include "tests/sim/resume/topics.h"

/* A source ends with its worker's id. */
static void write_position(struct buffer *out, struct position *position)
{
    for (size_t i = 0; i < position_count(position); i++)
        buffer_printf(out, " w%u:%zu", (uint32_t)position->stamps[i].source,
                      (size_t)position->stamps[i].sequence);
    position_unref(position);
}

static void write_session(struct buffer *out, uint64_t id)
{
    if (id > 0)
        buffer_printf(out, " <%x.%u>", (unsigned)(id >> 52), (uint32_t)id);
}

static void trace(const struct worker *worker, struct buffer *line)
{
    sim_trace(worker->server->process, "w%zu %.*s", worker->id, (int)line->size, line->data);
    buffer_fini(line);
}

void trace_calls(const struct worker *worker, struct slice records)
{
    static const char *const names[] = {"look up", "subscribe",  "unsubscribe",
                                        "fetch",   "checkpoint", "end"};
    struct record record;
    while (sim_of(worker)->is_tracing && record_next(&records, &record)) {
        struct resume_call call = resume_call_decode(&record);
        struct buffer line = {0};
        buffer_printf(&line, "in batch %zu calls %s (%u) %.*s", (size_t)worker->next_stamp.sequence,
                      names[call.function - FUNCTIONS_OF_RESUME], call.kind,
                      (int)call.identity.size, call.identity.data);
        write_session(&line, call.session);
        for (struct decoder in = {.rest = call.list};
             call.function == RESUME_CHECKPOINT && in.rest.size > 0;)
            write_session(&line, decode_u64(&in));
        struct topic_id topic;
        while (call.function != RESUME_CHECKPOINT && topic_id_next(&call.list, &topic))
            buffer_printf(&line, " [%s]", topics_label(topics_find(topic)));
        write_position(&line, call.position);
        trace(worker, &line);
    }
}

void trace_answers(const struct worker *worker, struct slice names)
{
    static const char *const types[] = {"an offer", "a chunk", "a lack"};
    struct resume_answer answer;
    while (sim_of(worker)->is_tracing && resume_answer_next(&names, &answer)) {
        struct buffer line = {0};
        buffer_printf(&line, "has %s from w%u, flags %#x ", types[answer.type],
                      (uint32_t)answer.holder, answer.flags);
        for (size_t i = 0; answer.type == ANSWER_OFFER && i < answer.body.size; i++)
            buffer_printf(&line, "%d", answer.body.data[i]);
        write_session(&line, answer.session);
        write_position(&line, answer.position);
        trace(worker, &line);
    }
}
