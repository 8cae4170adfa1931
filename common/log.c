#include "common/log.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdarg.h>
#include <time.h>

#include "common/clock.h"
#include "common/json.h"
#include "common/memory.h"

/* A place may write BURST_LINES at once, and then one line per LINE_COST_US. */
#define BURST_LINES 30
#define LINE_COST_US SECOND_US
#define MAX_PLACES 256
#define MAX_LINE_SIZE 1024

struct place {
    const char *format;
    uint64_t paid_until_us;
    uint64_t suppressed;
};

struct line {
    char time[sizeof("2000-01-01T00:00:00.000Z")];
    const char *level;
    const char *text;
    uint64_t suppressed;
};

struct log {
    FILE *stream;
    _Atomic enum log_level least;
    enum log_format format;
    pthread_mutex_t lock;
    struct place places[MAX_PLACES];
};

struct log *log_new(FILE *stream, enum log_level least, enum log_format format)
{
    struct log *log = NEW(struct log);
    log->stream = stream;
    log->least = least;
    log->format = format;
    pthread_mutex_init(&log->lock, NULL);
    return log;
}

void log_free(struct log *log)
{
    if (log)
        pthread_mutex_destroy(&log->lock);
    free(log);
}

void log_configure(struct log *log, enum log_level least, enum log_format format)
{
    if (!log)
        return;
    pthread_mutex_lock(&log->lock);
    log->least = least;
    log->format = format;
    pthread_mutex_unlock(&log->lock);
}

static struct place *find_place(struct log *log, const char *format)
{
    struct place *place = log->places;
    while (place->format && place->format != format && place < &log->places[MAX_PLACES - 1])
        place++;
    place->format = format;
    return place;
}

static bool may_write(struct place *place, uint64_t now_us)
{
    if (place->paid_until_us >= now_us + BURST_LINES * LINE_COST_US)
        return false;
    place->paid_until_us = MAX(place->paid_until_us, now_us) + LINE_COST_US;
    return true;
}

static void write_text(FILE *stream, const struct line *line)
{
    char remark[64] = "";
    if (line->suppressed > 0)
        snprintf(remark, sizeof(remark), " (%" PRIu64 " similar lines left out)", line->suppressed);
    fprintf(stream, "%s %s %s%s\n", line->time, line->level, line->text, remark);
}

static void write_json(FILE *stream, const struct line *line)
{
    json_t *object = json_pack("{ss ss so}", "time", line->time, "level", line->level, "message",
                               json_of_text(slice_of(line->text)));
    if (line->suppressed > 0)
        json_set_number(object, "left_out", line->suppressed);
    struct buffer text = {0};
    json_finish(object, &text);
    fwrite(text.data, 1, text.size, stream);
    buffer_fini(&text);
}

static void write_line(struct log *log, enum log_level level, const char *text, uint64_t suppressed)
{
    static const char *const level_names[] = {"info", "warning", "error"};
    struct line line = {.level = level_names[level], .text = text, .suppressed = suppressed};
    uint64_t wall_us = clock_wall_us();
    time_t seconds = (time_t)(wall_us / SECOND_US);
    struct tm utc;
    size_t size = strftime(line.time, sizeof(line.time), "%FT%T", gmtime_r(&seconds, &utc));
    snprintf(line.time + size, sizeof(line.time) - size, ".%03" PRIu64 "Z",
             wall_us % SECOND_US / MILLISECOND_US);

    if (log->format == LOG_JSON)
        write_json(log->stream, &line);
    else
        write_text(log->stream, &line);
    fflush(log->stream);
}

void log_write(struct log *log, enum log_level level, const char *format, ...)
{
    if (!log || level < log->least)
        return;

    pthread_mutex_lock(&log->lock);
    struct place *place = find_place(log, format);
    if (may_write(place, clock_now_us())) {
        char text[MAX_LINE_SIZE];
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(text, sizeof(text), format, arguments);
        va_end(arguments);
        write_line(log, level, text, place->suppressed);
        place->suppressed = 0;
    } else {
        place->suppressed++;
    }
    pthread_mutex_unlock(&log->lock);
}
