#include "tests/bench/load/publisher.h"

#include "common/memory.h"

void publisher_init(struct publisher *publisher, struct traffic *traffic, size_t index)
{
    const struct options *options = traffic->loop->options;
    *publisher = (struct publisher){
        .traffic = traffic,
        .next_route = index * options->channels / options->clients,
        .next_serials = memory_new_zeroed(traffic->groups, sizeof(uint64_t)),
    };
    for (size_t group = 0; group < traffic->groups; group++)
        publisher->next_serials[group] = stamp_first_serial(index, group);
    connection_init(&publisher->connection, traffic->loop, index);
}

void publisher_fini(struct publisher *publisher)
{
    connection_fini(&publisher->connection);
    free(publisher->next_serials);
}

void publisher_send(struct publisher *publisher, uint64_t time_ns)
{
    struct traffic *traffic = publisher->traffic;
    const struct options *options = traffic->loop->options;
    if (publisher->pipelines_sent++ == 0)
        connection_set_request(&publisher->connection, &traffic->pipeline);

    char *frame = publisher->connection.request.bytes.data;
    for (size_t i = 0; i < options->pipeline; i++, frame += traffic->published.size) {
        struct route route = traffic->routes[publisher->next_route];
        if (++publisher->next_route == options->channels)
            publisher->next_route = 0;

        struct stamp stamp = {publisher->next_serials[route.group], route.channel, time_ns};
        memcpy(frame + traffic->published.channel, &route.channel, sizeof(route.channel));
        memcpy(frame + traffic->published.stamp, &stamp, sizeof(stamp));
        publisher->next_serials[route.group] += traffic->copies;
        traffic->group_sent[route.group]++;
    }
    traffic->meter->sent += options->pipeline;
    connection_send(&publisher->connection);
}
