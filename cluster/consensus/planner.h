/* Brings the group to the copies that the settings name. */
#pragma once

#include "cluster/consensus/state.h"

/* For a copy that is in no group: founds one, if that falls to it and every named node is there. */
void planner_found(struct consensus *consensus);

/* For the leader: makes the next change of membership, if one is due and safe. */
void planner_reconfigure(struct consensus *consensus);
