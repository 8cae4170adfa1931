/* Tells the node, and its log, how this copy is. */
#pragma once

#include "cluster/consensus/state.h"

/* At once if something has changed, and else once a second, for the lags. */
void report_status(struct consensus *consensus);
