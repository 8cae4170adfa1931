#include "common/base.h"

#include <stdio.h>
#include <stdlib.h>

void check_failed(const char *file, int line, const char *condition)
{
    fprintf(stderr, "fanbus: internal error at %s:%d: %s\n", file, line, condition);
    abort();
}
