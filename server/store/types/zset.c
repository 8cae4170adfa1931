#include "server/store/types/zset.h"

#include "common/codec.h"
#include "server/store/types/dict.h"

#define ORDER_ROOT 0
#define SCORES_ROOT 1
#define SIGN_BIT (UINT64_C(1) << 63)
/* Changing the dict in one random place takes about as long as checking so many of its members. */
#define SWEEP_FACTOR 32
#define SWEEP_STEP 64

enum garbage_part {
    PART_PLAIN,
    PART_STILL_IN_DICT, /* nodes of the order */
    PART_SWEEP,         /* the number is a cursor in the dict */
};

/* Both zeros have the same. */
static uint64_t bits_of(double score)
{
    uint64_t bits = 0;
    if (score != 0)
        memcpy(&bits, &score, sizeof(bits));
    return bits & SIGN_BIT ? ~bits : bits | SIGN_BIT;
}

static double take_score(struct slice *bytes)
{
    struct slice start = slice_take(bytes, MIN(bytes->size, sizeof(uint64_t)));
    uint64_t bits = big_endian_read(start.data, start.size);
    double score;
    bits = bits & SIGN_BIT ? bits & ~SIGN_BIT : ~bits;
    memcpy(&score, &bits, sizeof(score));
    return score;
}

static struct slice order_key(struct keyspace *keyspace, uint64_t bits, struct slice member)
{
    struct buffer *key = &keyspace->item;
    key->size = 0;
    big_endian_write(buffer_extend(key, sizeof(bits)), sizeof(bits), bits);
    buffer_append(key, member);
    return buffer_slice(key);
}

static struct tree order_of(const struct key *key)
{
    return tree_of(key, ORDER_ROOT);
}

static struct tree scores_of(const struct key *key)
{
    return tree_of(key, SCORES_ROOT);
}

static bool is_in_order(struct tree order, double score, struct slice member)
{
    return tree_get(order, order_key(order.keyspace, bits_of(score), member), NULL);
}

/* The state has a byte from the first time that the dict is left with members that have gone. */
static bool may_be_stale(const struct key *key)
{
    return key->record.state_size > 0 && tree_count(scores_of(key)) != key->record.length;
}

bool zset_score(struct key *key, struct slice member, double *score)
{
    struct slice value;
    if (!dict_get(scores_of(key), member, &value))
        return false;
    *score = take_score(&value);
    return !may_be_stale(key) || is_in_order(order_of(key), *score, member);
}

uint64_t zset_rank(struct key *key, double score, struct slice member)
{
    return tree_rank(order_of(key), order_key(key->keyspace, bits_of(score), member));
}

uint64_t zset_rank_after(struct key *key, double score, struct slice member)
{
    order_key(key->keyspace, bits_of(score), member);
    encode_u8(&key->keyspace->item, 0);
    return tree_rank(order_of(key), buffer_slice(&key->keyspace->item));
}

uint64_t zset_rank_after_score(struct key *key, double score)
{
    return tree_rank(order_of(key), order_key(key->keyspace, bits_of(score) + 1, SLICE("")));
}

struct walk {
    struct key *key;
    zset_visitor *visit;
    void *context;
};

static bool on_ordered(void *context, struct slice key, struct slice value UNUSED)
{
    const struct walk *walk = context;
    double score = take_score(&key);
    return walk->visit(walk->context, key, score);
}

void zset_visit(struct key *key, struct span span, zset_visitor *visit, void *context)
{
    tree_visit(order_of(key), span, on_ordered, &(struct walk){key, visit, context});
}

static bool on_scanned(void *context, struct slice member, struct slice value)
{
    const struct walk *walk = context;
    double score = take_score(&value);
    return (may_be_stale(walk->key) && !is_in_order(order_of(walk->key), score, member)) ||
           walk->visit(walk->context, member, score);
}

uint64_t zset_scan(struct key *key, uint64_t cursor, size_t count, zset_visitor *visit,
                   void *context)
{
    return dict_scan(scores_of(key), cursor, count, on_scanned,
                     &(struct walk){key, visit, context});
}

void zset_put(struct key *key, struct slice member, const double *old_score, double score)
{
    char value[sizeof(uint64_t)];
    big_endian_write(value, sizeof(value), bits_of(score));
    if (!key_exists(key))
        key_create(key, TYPE_ZSET);
    if (old_score)
        tree_remove(order_of(key), order_key(key->keyspace, bits_of(*old_score), member));
    tree_put(order_of(key), order_key(key->keyspace, bits_of(score), member), SLICE(""));
    dict_put(scores_of(key), member, (struct slice){value, sizeof(value)});
    key->record.length += !old_score;
    key_touch(key);
    key_signal(key);
}

static void shorten(struct key *key, uint64_t count)
{
    key_touch(key);
    key->record.length -= MIN(count, key->record.length);
    if (key->record.length == 0)
        key_delete(key);
}

bool zset_remove(struct key *key, struct slice member)
{
    double score;
    if (!zset_score(key, member, &score))
        return false;
    tree_remove(order_of(key), order_key(key->keyspace, bits_of(score), member));
    dict_remove(scores_of(key), member);
    shorten(key, 1);
    return true;
}

static void destroy(struct keyspace *keyspace, const struct key_record *record)
{
    for (uint64_t root = ORDER_ROOT; root <= SCORES_ROOT; root++)
        tree_destroy((struct tree){keyspace, record_key_at(record->id, root)}, TYPE_ZSET,
                     PART_PLAIN);
}

static bool on_removed(void *key, struct slice entry, struct slice value UNUSED)
{
    take_score(&entry);
    dict_remove(scores_of(key), entry);
    return true;
}

void zset_remove_span(struct key *key, struct span span)
{
    bool is_lazy = span.count > NODE_MAX_CELLS;
    struct disposal disposal = {TYPE_ZSET, PART_STILL_IN_DICT, on_removed, key};
    if (span.count == 0)
        return;
    if (span.count == key->record.length) {
        key_delete(key);
        return;
    }
    if (is_lazy && span.count > key->record.length / SWEEP_FACTOR) {
        disposal = (struct disposal){.type = TYPE_ZSET, .part = PART_PLAIN};
        garbage_defer(key->keyspace, (struct garbage){TYPE_ZSET, key->record.id, PART_SWEEP, 0});
    }
    tree_remove_span(order_of(key), span, &disposal);
    key->record.state_size |= is_lazy;
    shorten(key, span.count);
}

/* In the background, where the key may have gone, and a member may have been added again. */
struct cleanup {
    struct tree order;
    struct tree scores;
    struct buffer stale;
};

static bool on_reclaimed(void *context, struct slice member, struct slice value)
{
    const struct cleanup *cleanup = context;
    take_score(&member);
    if (dict_get(cleanup->scores, member, &value) &&
        !is_in_order(cleanup->order, take_score(&value), member))
        dict_remove(cleanup->scores, member);
    return true;
}

static bool on_swept(void *context, struct slice member, struct slice value)
{
    struct cleanup *cleanup = context;
    if (!is_in_order(cleanup->order, take_score(&value), member))
        encode_bytes(&cleanup->stale, member);
    return true;
}

static void sweep(struct cleanup *cleanup, struct garbage garbage)
{
    uint64_t cursor =
        dict_scan(cleanup->scores, record_key_number(&garbage.key), SWEEP_STEP, on_swept, cleanup);
    for (struct decoder in = {.rest = buffer_slice(&cleanup->stale)}; in.rest.size > 0;)
        dict_remove(cleanup->scores, decode_bytes(&in));
    buffer_fini(&cleanup->stale);
    garbage.key = record_key_at(garbage.key, cursor);
    if (cursor != 0)
        garbage_defer(cleanup->scores.keyspace, garbage);
}

static bool reclaim(struct keyspace *keyspace, struct garbage garbage, uint64_t work)
{
    struct cleanup cleanup = {.order = {keyspace, record_key_at(garbage.key, ORDER_ROOT)},
                              .scores = {keyspace, record_key_at(garbage.key, SCORES_ROOT)}};
    if (garbage.part != PART_SWEEP)
        return tree_reclaim(keyspace, garbage, work,
                            garbage.part == PART_STILL_IN_DICT ? on_reclaimed : NULL, &cleanup);
    sweep(&cleanup, garbage);
    return true;
}

static uint64_t measure(struct key *key)
{
    return tree_measure(order_of(key)) + tree_measure(scores_of(key));
}

const struct key_methods zset_methods = {"zset", destroy, reclaim, measure, NULL, NULL};
