#include "server/commands/label.h"

#include "common/memory.h"

#define MAX_LABEL_SIZE KIB
/* Libraries set labels as they connect, so the usual ones are never refused for want of memory. */
#define SHORT_LABEL_SIZE 128

/* Labels are shown bare in CLIENT LIST, so they may hold only what cannot be misread there. */
bool label_check(const struct invocation *invocation, struct slice subject, struct slice label)
{
    if (label.size > MAX_LABEL_SIZE) {
        client_count(invocation->client, STAT_REFUSED_NAMES, 1);
        reply_error(command_reply(invocation), "ERR %.*s cannot be over %zu bytes", SHOWN(subject),
                    MAX_LABEL_SIZE);
        return false;
    }
    for (size_t i = 0; i < label.size; i++) {
        if (label.data[i] < '!' || label.data[i] > '~') {
            reply_error(command_reply(invocation),
                        "ERR %.*s cannot contain spaces, newlines or special characters.",
                        SHOWN(subject));
            return false;
        }
    }
    return label.size <= SHORT_LABEL_SIZE ||
           command_admit_names(invocation, label.size, STAT_REFUSED_NAMES);
}

bool label_check_name(const struct invocation *invocation, struct slice name)
{
    return label_check(invocation, SLICE("Client names"), name);
}

void label_set(char **field, struct slice label)
{
    free(*field);
    *field = label.size > 0 ? slice_to_string(label) : NULL;
}
