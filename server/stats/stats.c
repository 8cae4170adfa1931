#include "server/stats/stats.h"

#define REFUSALS "refusals_total"
#define DISCONNECTS "disconnects_total"
#define RESUMES "resumes_total"
#define RESUME_FAILURES "resume_failures_total"

const struct stat_description stat_descriptions[STAT_DESCRIBED] = {
    [STAT_SUBSCRIPTIONS] = {"Fanbus", "fanbus_subscriptions", "subscriptions",
                            .help = "Subscriptions to channels, patterns and shard channels."},
    [STAT_SUBSCRIBERS] = {"Clients", "pubsub_clients", "subscribers",
                          .help = "Clients that have a subscription."},
    [STAT_CLIENT_MEMORY] = {"Memory", "mem_clients_normal", "client_memory_bytes",
                            .help = "Bytes in client buffers."},
    [STAT_NAME_MEMORY] = {"Fanbus", "fanbus_name_memory", "name_memory_bytes",
                          .help = "Bytes in clients' subscriptions, names and sessions."},
    [STAT_CONGESTED_CLIENTS] = {"Fanbus", "fanbus_congested_clients", "congested_clients",
                                .help = "Clients that are working off a large backlog."},
    [STAT_BLOCKED_CLIENTS] = {"Clients", "blocked_clients", "blocked_clients",
                              .help = "Clients that wait for a job."},
    [STAT_RESUME_SUBSCRIBERS] =
        {"Fanbus", "fanbus_resume_subscribers", "resume_subscribers",
         .help = "Resumable subscribers of the whole cluster that this node knows."},
    [STAT_RESUME_ABSENT] = {"Fanbus", "fanbus_resume_absent", "resume_absent_subscribers",
                            .help =
                                "Those of them that are away, and have messages kept for them."},
    [STAT_RESUME_SUBSCRIPTIONS] = {"Fanbus", "fanbus_resume_subscriptions", "resume_subscriptions",
                                   .help = "Their subscriptions, absent or not."},
    [STAT_RESUME_MEMORY] = {"Fanbus", "fanbus_resume_bytes", "resume_bytes",
                            .help = "Bytes of messages that this node keeps for them."},

    [STAT_CONNECTIONS_ACCEPTED] = {"Stats", "total_connections_received",
                                   "connections_accepted_total",
                                   .help = "Client connections accepted."},
    [STAT_CONNECTIONS_CLOSED] = {"Fanbus", "fanbus_connections_closed", "connections_closed_total",
                                 .help = "Client connections closed, by either side."},
    [STAT_COMMANDS] = {"Stats", "total_commands_processed", "commands_total",
                       .help = "Commands run."},
    [STAT_PUBLISHED] = {"Fanbus", "fanbus_published", "messages_published_total",
                        .help = "Messages published by this node's clients."},
    [STAT_DELIVERED] = {"Fanbus", "fanbus_delivered", "messages_delivered_total",
                        .help = "Messages put in the outboxes of this node's subscribers."},
    [STAT_BYTES_IN] = {"Stats", "total_net_input_bytes", "received_bytes_total",
                       .help = "Bytes read from clients."},
    [STAT_BYTES_OUT] = {"Stats", "total_net_output_bytes", "sent_bytes_total",
                        .help = "Bytes written to clients."},
    [STAT_JOBS_PUSHED] = {"Fanbus", "fanbus_jobs_pushed", "jobs_pushed_total",
                          .help = "Jobs pushed to queues."},
    [STAT_JOBS_POPPED] = {"Fanbus", "fanbus_jobs_popped", "jobs_popped_total",
                          .help = "Jobs popped from queues."},
    [STAT_PAUSES] = {"Fanbus", "fanbus_pauses", "client_pauses_total",
                     .help = "Times that a client's input waited because too much was under way."},

    [STAT_RESUMED_EXACT] = {"Fanbus", "fanbus_resumes_exact", RESUMES,
                            "Times that a subscriber of this node was given what it had missed.",
                            .reason = "exact"},
    [STAT_RESUMED_OVERLAP] = {"Fanbus", "fanbus_resumes_overlap", RESUMES, .reason = "overlap"},
    [STAT_RESUMED_DOUBT] = {"Fanbus", "fanbus_resumes_doubt", RESUMES, .reason = "doubt"},
    [STAT_RESUME_FAILED_WINDOW] = {"Fanbus", "fanbus_resume_failures_window", RESUME_FAILURES,
                                   "Times that one came back and had to start afresh.",
                                   .reason = "window"},
    [STAT_RESUME_FAILED_SIZE] = {"Fanbus", "fanbus_resume_failures_size", RESUME_FAILURES,
                                 .reason = "size"},
    [STAT_RESUME_FAILED_NOT_HELD] = {"Fanbus", "fanbus_resume_failures_not_held", RESUME_FAILURES,
                                     .reason = "not_held"},
    [STAT_RESUME_UNKNOWN] = {"Fanbus", "fanbus_resume_unknown_names", "resume_unknown_names_total",
                             .help =
                                 "Resumable subscribers that came with a name that no node knew."},
    [STAT_RESUME_EXPIRED] = {"Fanbus", "fanbus_resume_expired", "resume_expired_total",
                             .help =
                                 "Absent subscribers that this node forgot after resume-window."},

    [STAT_REFUSED_CONNECTIONS] = {"Stats", "rejected_connections", REFUSALS,
                                  "Requests that were refused.", .reason = "connections"},
    [STAT_REFUSED_NAMES] = {"Fanbus", "fanbus_refused_names", REFUSALS, .reason = "names"},
    [STAT_REFUSED_SUBSCRIPTIONS] = {"Fanbus", "fanbus_refused_subscriptions", REFUSALS,
                                    .reason = "subscriptions"},
    [STAT_REFUSED_TRANSACTIONS] = {"Fanbus", "fanbus_refused_transactions", REFUSALS,
                                   .reason = "transactions"},
    [STAT_REFUSED_LISTINGS] = {"Fanbus", "fanbus_refused_listings", REFUSALS, .reason = "listings"},
    [STAT_REFUSED_AUTH] = {"Fanbus", "fanbus_refused_auth", REFUSALS, .reason = "auth"},
    [STAT_REFUSED_PERMISSION] = {"Fanbus", "fanbus_refused_permission", REFUSALS,
                                 .reason = "permission"},
    [STAT_REFUSED_QUEUE] = {"Fanbus", "fanbus_refused_queue", REFUSALS, .reason = "queue"},

    [STAT_CUT_OUTBOX] = {"Fanbus", "fanbus_disconnects_outbox", DISCONNECTS,
                         "Clients that this node disconnected.", .reason = "outbox"},
    [STAT_CUT_MEMORY] = {"Fanbus", "fanbus_disconnects_memory", DISCONNECTS, .reason = "memory"},
    [STAT_CUT_PATTERNS] = {"Fanbus", "fanbus_disconnects_patterns", DISCONNECTS,
                           .reason = "patterns"},
    [STAT_CUT_LOSS] = {"Fanbus", "fanbus_disconnects_loss", DISCONNECTS, .reason = "loss"},
    [STAT_CUT_OVERSIZE] = {"Fanbus", "fanbus_disconnects_oversize", DISCONNECTS,
                           .reason = "oversize"},
    [STAT_CUT_PROTOCOL] = {"Fanbus", "fanbus_disconnects_protocol", DISCONNECTS,
                           .reason = "protocol"},
    [STAT_CUT_AUTH] = {"Fanbus", "fanbus_disconnects_auth", DISCONNECTS, .reason = "auth"},
    [STAT_CUT_TLS] = {"Fanbus", "fanbus_disconnects_tls", DISCONNECTS, .reason = "tls"},
    [STAT_CUT_QUEUE] = {"Fanbus", "fanbus_disconnects_queue", DISCONNECTS, .reason = "queue"},
    [STAT_CUT_RESUME] = {"Fanbus", "fanbus_disconnects_resume", DISCONNECTS, .reason = "resume"},
    [STAT_CUT_STALL] = {"Fanbus", "fanbus_disconnects_stall", DISCONNECTS, .reason = "stall"},
};

const uint64_t stats_latency_bounds_us[STATS_LATENCY_BUCKETS - 1] = {
    25, 50, 100, 250, 500, 1000, 2500, 5000, 10000, 25000, 50000, 100000, 250000, 1000000, 2500000,
};

void stats_add_latency(struct stats *stats, uint64_t latency_us, uint64_t count)
{
    unsigned bucket = 0;
    while (bucket < COUNT_OF(stats_latency_bounds_us) &&
           latency_us > stats_latency_bounds_us[bucket])
        bucket++;
    stats_add(stats, STAT_LATENCY_FIRST_BUCKET + bucket, count);
    stats_add(stats, STAT_LATENCY_SUM_US, latency_us * count);
}

size_t stats_client_count(const struct stats_set *set)
{
    /* In this order, so that no connection is seen to close before it opens. */
    uint64_t closed = stats_total(set, STAT_CONNECTIONS_CLOSED);
    uint64_t accepted = stats_total(set, STAT_CONNECTIONS_ACCEPTED);
    return accepted - MIN(closed, accepted);
}
