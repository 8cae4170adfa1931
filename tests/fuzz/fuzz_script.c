/* Our bindings of Lua. The first byte picks a script that hands the rest to them, or has the rest
 * run as a script itself. */
#include "server/script/interpreter.h"
#include "tests/fuzz/fuzz.h"

static const char *const scripts[] = {
    "return {cmsgpack.unpack(ARGV[1])}",
    "return {cmsgpack.pack(cmsgpack.unpack(ARGV[1]))}",
    "return cjson.encode({cmsgpack.unpack(ARGV[1])})",
    "return cmsgpack.pack(cjson.decode(ARGV[1]))",
    "redis.setresp(3) return cjson.decode(ARGV[1])",
    "return redis.call(cmsgpack.unpack(ARGV[1]))",
    "error(cmsgpack.unpack(ARGV[1]))",
    "local a, b, c, d = cmsgpack.unpack(ARGV[1]) return {redis[a](b, c, d)}",
    "return {pcall(unpack, cmsgpack.unpack(ARGV[1]))}, pcall(bit.tohex, cmsgpack.unpack(ARGV[1]))",
};

static const char *echo(struct script_run *run UNUSED, const struct slice *arguments, size_t count,
                        struct reply reply)
{
    reply_map(reply, count);
    for (size_t i = 0; i < count; i++) {
        reply_bulk(reply, arguments[i]);
        reply_double(reply, (double)arguments[i].size / 4);
    }
    return NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;
    size_t choice = data[0] % (COUNT_OF(scripts) + 1);
    struct slice input = {(const char *)data + 1, size - 1};
    struct slice source = choice < COUNT_OF(scripts) ? slice_of(scripts[choice]) : input;
    struct interpreter *interpreter =
        interpreter_new((struct script_limits){50 * MILLISECOND_US, 4 * MIB, MIB}, NULL);
    struct buffer out = {0};
    struct script_run run = {script_digest_of(source), &input, .argument_count = 1,
                             .reply = {&out, data[0] & 0x80 ? RESP3 : RESP2}, .call = echo};
    if (interpreter_compile(interpreter, &run.digest, source, run.reply))
        interpreter_run(interpreter, &run);
    CHECK(out.size > 2 && out.data[out.size - 1] == '\n');
    buffer_fini(&out);
    interpreter_free(interpreter);
    return 0;
}
