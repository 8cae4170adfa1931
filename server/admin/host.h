/* The guard against DNS rebinding, in which a foreign web page points a name of its own at our
 * address and so becomes the same origin as we are. */
#pragma once

#include "server/settings/settings.h"

/* Whether a Host header names something that no stranger can point at us through public DNS. */
bool host_is_trusted(const char *header, const struct settings *settings);
