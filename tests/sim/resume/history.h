/* Which process has run which batch, and how promptly: what the checker means by a node that was up
 * throughout. What is found is a set of processes. */
#pragma once

#include "tests/sim/resume/state.h"

void history_on_run(struct worker *worker, struct stamp stamp);

uint64_t history_find_running(const struct sim *sim);

/* Those that have run the source's batch, and have passed over none that was made since. */
uint64_t history_find_run(const struct worker *source, uint64_t sequence);

/* Whether it is past all that the source had made before then. */
bool history_has_run_until(struct server *server, const struct worker *source, uint64_t until_us);

/* Those that have served since then, and have run each batch soon after it was made. */
uint64_t history_find_current(const struct sim *sim, uint64_t since_us);

/* Those that have run batches of a process that has ended, which this one has not. */
uint64_t history_find_ahead(struct server *server);

/* Whether any process has run a batch since then that was not fresh, or is about to. */
bool history_was_any_slow(const struct sim *sim, uint64_t since_us);

/* Those that have passed over no batch that was made since then, have lost no earlier one
 * meanwhile, and have run none half a window late. */
uint64_t history_find_whole(const struct sim *sim, uint64_t since_us);

/* Those that are past all that was made until then, by processes that were running then and by
 * `needed`. */
uint64_t history_find_past(const struct worker *needed, uint64_t until_us);

/* Those that are less than half a window behind the source, and have run no batch that late since.
 */
uint64_t history_find_hearing(const struct worker *source, uint64_t since_us);
