/* Makes someone else's bytes safe to show in a line of text. */
#pragma once

#include "common/buffer.h"

struct quoted {
    char text[200];
};

/* `bytes` in double quotes, cut short with "..." if long. Quotes, backslashes and all that is not
 * printable ASCII are escaped. Meant to be used in place: printf("%s", quote(name).text). */
struct quoted quote(struct slice bytes);

/* The same, however long. */
void quote_whole(struct slice bytes, struct buffer *out);
