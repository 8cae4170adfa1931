# Each mutant is a random simulation linked with one source broken in one place.
# Its test passes if the checker then reports a broken promise of the expected kind.
# `folder`, `simulation`, `harness` and `failure` are those set last.
# A sixth argument is the seed to search from.
function(add_mutant name promise file original broken)
  set(source ${PROJECT_SOURCE_DIR}/${folder}/${file})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
  file(READ ${source} text)
  string(FIND "${text}" "${original}" offset)
  if(offset EQUAL -1)
    message(SEND_ERROR "Update the mutant ${name}: ${folder}/${file} no longer has: ${original}")
  endif()
  string(REPLACE "${original}" "${broken}" text "${text}")
  file(CONFIGURE OUTPUT ${name}.c CONTENT "${text}" @ONLY)

  # The copy defines all that the original does, so the linker leaves the original in its archive.
  add_executable(mutant_${name} ${CMAKE_CURRENT_BINARY_DIR}/${name}.c)
  target_compile_options(mutant_${name} PRIVATE -w -g0 ${optimization})
  target_link_options(mutant_${name} PRIVATE -s)
  target_link_libraries(mutant_${name} sim_${simulation}_tests ${harness})
  set_target_properties(mutant_${name} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR} EXPORT_COMPILE_COMMANDS OFF)
  set(seed 1)
  if(ARGC GREATER 5)
    set(seed ${ARGV5})
  endif()
  string(REPLACE PROMISE "${promise}" pattern "${failure}")
  add_test(NAME sim_catches_${name} COMMAND mutant_${name})
  set_tests_properties(sim_catches_${name} PROPERTIES
    ENVIRONMENT "TEST_SEED=${seed};SIM_RUNS=2000" PASS_REGULAR_EXPRESSION "${pattern}")
endfunction()

set(folder cluster)
set(simulation random)
set(harness simulation)
set(failure ", (PROMISE): .*To replay")
add_mutant(early_reply "count|order" send_log.c
  "cleared = MIN(cleared, MAX(progress->acked, progress->waits_from));" ";")
add_mutant(answer_counted_twice count progress.c
  "send_log_on_answer(cluster, position, answer);"
  "for (int i = 0; i < 2; i++) send_log_on_answer(cluster, position, answer);")
add_mutant(hasty_join count cluster.c "cluster->has_full_peer_list ||" "cluster->member_count > 0 ||")
add_mutant(silent_loss "gap|subscribed" receiver.c
  "receiver_report_loss(cluster, advance_made(receiver, until_us));" ";")
add_mutant(trusted_clock "count|gap|subscribed" receiver.c
  "return update->sent_us - MIN(their_us, update->sent_us);"
  "return 2 * (update->sent_us - MIN(their_us, update->sent_us));")
add_mutant(patient_origin delay progress.c
  "waited_us >= progress_timeout_us(cluster)" "waited_us >= 2 * progress_timeout_us(cluster)")
add_mutant(endless_lease gap lease.c "ended_us >= member->leases.held_until_us" "false")
add_mutant(no_lease disconnect lease.c "duration_us > 0 &&" "false &&")
add_mutant(broken_lease gap progress.c
  "member->progress.state == MEMBER_CATCHING_UP)" "member->progress.state != MEMBER_LAGGING)")
add_mutant(harmless_silence gap members.c "departures_give_up(cluster, member);" ";")
add_mutant(no_word gap update.c "departures_read(cluster, update->departures);" ";")
add_mutant(trusted_goodbye gap members.c "cluster->now_us, settled, NULL" "cluster->now_us, 0, NULL")
add_mutant(short_memory disconnect send_log.c
  "size_t limit = cluster->options.replay_log_size;" "size_t limit = 0;")
add_mutant(endless_log bounds send_log.c "if (journal_memory(log) <= limit)" "if (true)")
add_mutant(no_redial convergence handshake.c
  "in_stage_us > handshake_timeout_us(cluster)" "false")
add_mutant(quiet_change log progress.c
  "log_info(cluster->options.log, \"member %s is in step\"" "log_info(cluster->options.log, \"%s\"")

set(folder server/store)
set(simulation forwarding)
add_mutant(unkept_response "once|loss|truth" server_sessions.c
  "is_kept ? &session->kept : &session->others" "&session->others")
add_mutant(blind_resend "once|loss|truth" session.c
  "send_message(session, MESSAGE_OPEN, &message);"
  "send_message(session, MESSAGE_OPEN, &message); if (!session->is_new) on_opened(session);")
add_mutant(early_acknowledgement "once|loss|truth" server_sessions.c
  "if (head.serial > session->acknowledged)"
  "head.serial = session->head.serial; if (head.serial > session->acknowledged)")
add_mutant(uncommitted_response "once|loss|truth" server.c
  "if (result == 0)" "")
add_mutant(absent_waiter_woken absence blocked.c
  "return !waiter->is_absent && waiter->type" "return waiter->type")
add_mutant(immortal_waiter "bounds|loss|service" server_sessions.c
  "session_of(link)->peer == peer && state == PEER_GONE" "false")
add_mutant(any_store identity tracker/verdict.c
  "verdict->objector = status;" ";")
add_mutant(short_patience patience session.c ">= SESSION_PATIENCE_US" ">= SESSION_PATIENCE_US / 2")

set(folder server/commands)
add_mutant(kept_job loss store/lists.c "while (key && reply_take" "while (false && reply_take")

set(folder server/pubsub/resume)
set(simulation resume_random)
add_mutant(no_receipt gap checkpoint.c " && resume->callbacks->has_receipt(session->client)" "")
add_mutant(no_overlap gap checkpoint.c "MIN(resume->options.overlap_us, now_us)" "0")
add_mutant(long_overlap repeat checkpoint.c
  "MIN(resume->options.overlap_us, now_us)" "MIN(3 * resume->options.overlap_us, now_us)")
add_mutant(no_filter twice filter.c "position_covers(last->replay_end, stamp)" "false")
add_mutant(eager_live "gap|order|twice" filter.c "if (!session->request)" "if (true)")
add_mutant(hasty_return drain offers.c "flags & ANSWER_DRAINING &&" "false &&")
add_mutant(ignored_hole gap holder_functions.c "if (has_missed &&" "if (false &&")
add_mutant(ignored_overflow gap backlog.c "if (offset < topic->lacking.offset &&"
  "if (offset < topic->lacking.offset && !topic->has_overflown &&")
add_mutant(no_announcement "afresh|silence" resume.c
  "session && !session->is_being_announced" "false" 57)
add_mutant(kept_after_quit kept holder_functions.c "takeover_quit(context, session);" ";")
add_mutant(quiet_failure silence request.c "report(session, choice.failure);" ";")
add_mutant(no_doubt gap offers.c "drawbacks & (DRAWBACK_DOUBT | DRAWBACK_BEHIND)" "false" 44)
add_mutant(short_window "afresh|silence" holder.c
  "heard_us + options->window_us +" "heard_us + options->window_us / 16 +")
add_mutant(endless_window bounds holder.c "expire(holder, session);" "return false;")

set(folder server/store)
set(simulation store)
set(harness "")
# These are found so soon that compiling them takes longer.
set(optimization -O0)
add_mutant(forgetful_founder "once|loss|order" tracker/verdict.c
  "verdict->objector = status;" ";")

set(folder cluster/consensus)
# What it sends was never set. With some builds of libraft, an earlier seed makes that malformed.
add_mutant(guard_1 durability adapter.c "if (!step->is_stale) {" "if (true) {" 56)
add_mutant(guard_2 "durability|check" adapter.c
  "if (message.term >= adapter->wal->term &&" "if (false &&")
add_mutant(unprobed_read order office.c "has_only_read ? consensus->probe + 1 : 0" "0")
add_mutant(unsynced_entries "durability|copies|loss|membership" adapter.c
  " || wal_sync(adapter->wal) < 0" "")
add_mutant(unsynced_vote vote adapter.c "wal_sync(adapter->wal);" "")
add_mutant(id_without_log "vote|durability" lifecycle.c "wal_renew(wal, consensus_draw(consensus),"
  "const struct copy *own = configuration_find_name(&stored->configuration, consensus->options.name);
  wal_renew(wal, own ? own->id : consensus_draw(consensus),")
add_mutant(id_without_records "vote|durability" lifecycle.c
  "wal_renew(wal, consensus_draw(consensus),"
  "wal_renew(wal, wal->id ? wal->id : consensus_draw(consensus),")
add_mutant(uncommitted_records copies refill_source.c
  "pull->after_proposal <= consensus->office.confirmed_proposal" "true")
add_mutant(records_alone copies refill.c "return refill->next != 0 &&" "return false &&")
add_mutant(endless_parts "copies|once|reply|error" apply.c
  "wal_find(wal, end)->kind == ENTRY_CHANGES"
  "(end > *next || wal_find(wal, end)->kind == ENTRY_CHANGES)")

# Here the promise is the name of the story that must fail. Guard 8 has no mutant, since guard 11
# refuses the same changes: one voter that stays is no majority of the two that there were.
set(simulation guards)
set(failure "FAILED  . test_(PROMISE)")
add_mutant(guard_3 late_refusal adapter.c "if (result.rejected > 0 &&" "if (false &&")
add_mutant(guard_4 longer_log adapter.c
  "if (result->pre_vote && !result->vote_granted)" "if (false)")
add_mutant(guard_5 late_answer adapter.c
  "if (raft_state(&adapter->raft) == RAFT_CANDIDATE)" "if (true)")
add_mutant(guard_6 deaf_heir adapter.c " && step->event.type != RAFT_TIMEOUT" "")
add_mutant(guard_7 commit_index adapter.c "while (adapter->commit <"
  "adapter->commit = MIN(adapter->commit, raft_commit_index(&adapter->raft));
  while (adapter->commit <")
add_mutant(guard_9 change_behind adapter.c "entries[count].kind != ENTRY_CONFIGURATION" "true")
add_mutant(guard_10 rollback adapter.c "commit_configuration(adapter, message->index);" ";")
add_mutant(guard_11_role copy_votes adapter.c "standby->role = RAFT_VOTER;" "")
add_mutant(guard_11_leader copy_votes adapter.c "vote.disrupt_leader |=" "")
add_mutant(guard_11_majority change_waits adapter.c " || !keeps_majority(adapter, next)" "")
add_mutant(guard_12 new_leader adapter.c
  "term_at(adapter, adapter->commit) != adapter->wal->term ||" "")
