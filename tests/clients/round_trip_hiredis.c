#include <hiredis/hiredis.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    PUBLISHERS = 3,
    DECIMAL = 10
};

static redisReply *expect(void *result, int type)
{
    redisReply *reply = result;

    if (reply == NULL || reply->type != type) {
        abort();
    }
    return reply;
}

static void publish(int port, int number)
{
    redisContext *publisher = redisConnect("127.0.0.1", port);
    redisReply *count =
        expect(redisCommand(publisher, "PUBLISH news hello-%d", number), REDIS_REPLY_INTEGER);

    printf("published %lld\n", count->integer);
    freeReplyObject(count);
    redisFree(publisher);
}

static void print_next_message(redisContext *subscriber)
{
    void *result = NULL;

    redisGetReply(subscriber, &result);
    redisReply *message = expect(result, REDIS_REPLY_ARRAY);
    for (size_t i = 0; i < message->elements; i++) {
        printf("%s%c", message->element[i]->str, i + 1 < message->elements ? ' ' : '\n');
    }
    freeReplyObject(message);
}

static void change_subscription(redisContext *subscriber, const char *command)
{
    freeReplyObject(expect(redisCommand(subscriber, command), REDIS_REPLY_ARRAY));
}

int main(int argc, char **argv)
{
    int port = (int)strtol(argv[argc - 1], NULL, DECIMAL);
    redisContext *subscriber = redisConnect("127.0.0.1", port);

    change_subscription(subscriber, "SUBSCRIBE news");
    change_subscription(subscriber, "PSUBSCRIBE n*");
    for (int i = 0; i < PUBLISHERS; i++) {
        publish(port, i);
    }
    for (int i = 0; i < 2 * PUBLISHERS; i++) {
        print_next_message(subscriber);
    }
    change_subscription(subscriber, "PUNSUBSCRIBE");
    change_subscription(subscriber, "UNSUBSCRIBE");
    redisFree(subscriber);
    return 0;
}
