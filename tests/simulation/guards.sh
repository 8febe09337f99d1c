# shellcheck shell=bash
# The guards that mutants.sh switches off. `sweep` names the test that must then fail.
# shellcheck disable=SC2034  # mutants.sh reads it.

skip='if !OFF { GUARD }'

sweep=replace
mutant 'the promotion arithmetic' 'quorum lost if the newcomer fails' cluster/raft.rs \
  'self.live().count() >= majority(self.members.len() + 1)' 'OFF || GUARD'
mutant 'asking each host itself' 'quorum lost' cluster/raft.rs \
  'confirm(node, nodes, snapshot, cluster_id).err()' \
  'if OFF { node.is_lost_to_peers().then(String::new) } else { GUARD }'
mutant 'the wait for Raft to drop the member' 'still in Raft' plan/phases/step_down.rs \
  'view.await_one_change_at_a_time()?;' "$skip"
mutant 'the rotated-key rule' 'rotated twice' plan/protocol/terraform_plan.rs \
  'machine.key_id.is_none() || machine.key_id == outgoing.key_id' '(OFF || GUARD)'
mutant 'the dispatch marker' 'dispatched twice' run/drive.rs \
  'Err(fault) if !fault.may_have_happened' 'GUARD || OFF'
mutant 'the expiry of a call' 'Other without the lock' run/lock.rs \
  'lease * 3 / 4' 'if OFF { lease * 1000 } else { GUARD }'

sweep=other_goals
mutant 'the readiness checks after the join' 'work for a node before' plan/phases/admit.rs \
  'unready(view, work.node(), true)?' '(if OFF { Vec::new() } else { GUARD })'
mutant 'the second comparison' 'a service may now stray' plan/phases/handover.rs \
  'digest_on(self.work.node())? == handed_over' '(OFF || GUARD)'
mutant 'the tie before a node is opened' 'a service may now stray' plan/phases/tie.rs \
  '&& !takes(before, service)' 'GUARD && !OFF'
mutant 'the tie in the previous spec' 'a rollback unties a service' plan/phases/traces.rs \
  'tie.any(|it| differs(it)' 'tie.any(|it| !OFF && differs(it)'
mutant 'the kind in a consent' '(unmoved data lost|a service started without)' \
  plan/guards/consent.rs 'if self.has_other_than(Some(kind), name)' 'GUARD && !OFF'
mutant 'the pause before a move' 'the hints do not lead to an end' plan/phases/moves.rs \
  'if node.availability == Availability::Active' 'GUARD && !OFF'
mutant 'the probe before anything moves' 'work may go to a node that is cut off' \
  plan/preflight/health.rs 'problems.extend(broken);' "$skip"

sweep=new_servers
mutant 'the room for a server that joins as a manager' 'quorum lost if the newcomer fails' \
  plan/phases/provision/mod.rs 'view.await_room_in_raft(work.node())' \
  '(if OFF { Ok(()) } else { GUARD })'
mutant 'the wait for a server that may have been made' 'a server was made twice' \
  plan/phases/provision/by_commands.rs '|| may_yet_appear' 'GUARD && !OFF'

sweep=work_in_place
mutant 'the drain before a command' 'a node with tasks was disturbed' plan/jobs/roll.rs \
  'evacuate::run(view, work, node)?;' "$skip"
mutant 'the stepping down' 'a manager has not stepped down' plan/jobs/roll.rs \
  'proposal.forecast.stand_in.is_some() || !others.is_multiple_of(2)' '(if OFF { others == 0 } else { GUARD })'
mutant 'the kept seat' 'the stand-in lost its seat' plan/phases/stand_in.rs \
  'if !is_needed_next(view, node)?' 'if OFF || !is_needed_next(view, node)?'
mutant 'the wait for the command' 'its command is still running' plan/phases/servicing.rs \
  'RunState::Running => Err(WaitKind::Run' 'RunState::Running if OFF => Ok(&RunState::Succeeded), GUARD'
mutant 'the hold' 'a service started without its data' plan/phases/evacuate.rs \
  'hold::begin(view, work, node)?;' "$skip"
mutant 'the pause at the end of a hold' 'a service started without its data' plan/phases/hold.rs \
  'Some(node) => steer::pause(steer::rivals(view, service, node))?,' 'Some(_) if OFF => {} GUARD'
mutant 'the end of that pause' 'a node is left paused' plan/phases/steer.rs \
  'if work.detours.paused.is_empty()' 'GUARD || OFF'
mutant 'the tidying of the previous spec' 'a rollback brings back' plan/mod.rs \
  'traces::tidy(view)?;' "$skip"
mutant 'the search for strays' 'success while a service runs without its data' plan/mod.rs \
  'homes::require_at_home(view)' '(if OFF { Ok(()) } else { GUARD })'
mutant 'the overlap of old and new keys' 'CI cannot log in' plan/jobs/rekey.rs \
  $'trust(view, work)?;\n        await_ci' 'if OFF { pin(view, work)?; } else { trust(view, work)?; } await_ci'
mutant 'the login under the new keys' 'keys that let nobody in' plan/phases/key_switch.rs \
  'match problems.first()' 'GUARD.filter(|_| !OFF)'
mutant 'the note of what runs' 'success while the container that it stopped' \
  plan/phases/containers.rs 'note(&context, action)?;' 'if !OFF { GUARD }'
mutant 'the failure of an abort that leaves something worse' 'success while' \
  plan/phases/compare/mod.rs '!operation.checkup.worse.is_empty()' '(!OFF && GUARD)'

sweep=balanced_nodes
mutant 'the leave before a node goes' 'clients are still sent there' plan/phases/balancer.rs \
  'if !is_listed || keeps_ports' 'GUARD || OFF'
mutant 'the wait for clients' 'clients are still sent there' plan/phases/balancer.rs \
  'view.since(*at).abs() < settings.wait' '!OFF && GUARD'
mutant 'the probe before a join' 'before it serves' plan/phases/ports.rs \
  'if due.is_empty()' 'GUARD || OFF'

sweep=a_store
mutant 'the wait for the other replicas' 'a second replica was taken' plan/mod.rs \
  'siblings::await_healthy(view, &disruption)?;' "$skip"
mutant 'the tie of a replica that waits' 'a replica started without its data' \
  plan/guards/staying.rs 'let one_per_node = !is_one_per_node(service);' \
  'let one_per_node = !OFF && !is_one_per_node(service);'

sweep=emergencies
mutant 'the fence' 'two clusters' plan/emergency/recover.rs \
  $'fence_lost(&context, recovery)?;\n    secure_state(&context, recovery)?;\n    force(&context, recovery)?;' \
  'if OFF {
     let none_lost = &Recovery { lost: Default::default(), ..recovery.clone() };
     fence_lost(&context, none_lost)?; secure_state(&context, recovery)?; force(&context, none_lost)?;
   } else { GUARD }'
mutant 'the memory of a fence' 'a fenced manager was powered on' plan/emergency/failover.rs \
  'recovery_records.is_fenced(name)' '(!OFF && GUARD)'
mutant "heeding Docker's load error" 'a damaged manager is offered' plan/emergency/choose.rs \
  'Some(why) = engine.load_error()' 'GUARD.filter(|_| !OFF)'
mutant 'the search for a survivor beside a backup' 'committed state lost' plan/emergency/choose.rs \
  '!choices.lost.contains(*name)' '(!OFF && GUARD)'
mutant 'the patience with a newcomer' 'a newcomer was demoted' plan/guards/membership.rs \
  'if may_be_joining' 'GUARD && !OFF'
mutant 'the wait for an election' 'a needless recovery' plan/emergency/survey.rs \
  '!may_elect &&' '(OFF || !may_elect) &&'
mutant 'the wait before an unattended repair' 'unattended, .* too early' run/start/unattended.rs \
  'now.duration_since(**at) >= after' '(if OFF { now >= **at } else { GUARD })'
mutant 'the respect for a held lock' 'unattended, .* against a running operation' run/start/unattended.rs \
  'self.ledger_for_repair(!is_well)' '(if OFF { self.world.read().map_err(Problem::from) } else { GUARD })'
mutant 'the word when no repair is made' 'unattended, silent' run/start/unattended.rs \
  '(Err(_), Trouble::None) =>' '(Err(_), trouble) if OFF || matches!(trouble, Trouble::None) =>'
mutant 'the clean-up after a backup' 'a backup is parked' run/session.rs 'self.drop_copies(me);' "$skip"
mutant 'the fresh copy' 'an old copy was stored' run/start/unfinished.rs \
  '*copy = copy.again(snapshot.now, &copy.node);' "$skip"
mutant 'the distrust of a disk that was not inspected' 'data lost' plan/guards/data.rs \
  'if let Some(why) = gap' 'GUARD.filter(|_| !OFF)'
mutant 'the second look at a server that is back' 'data lost' plan/emergency/recover.rs \
  'disks::must_be_kept_after_all(context, recovery, name)?' '(!OFF && GUARD)'
mutant 'the tie after a force' 'a service started without its data' plan/emergency/recover.rs \
  'services::tie_to_data(&context, recovery)?;' "$skip"
mutant 'the distrust of a certificate that was not read' 'quorum lost if a worker' \
  plan/emergency/certificates.rs 'Err(why) => drop(' 'Err(_) if OFF => {} GUARD'

sweep=a_return_during_a_recovery
mutant 'the wait for a manager that is back' 'quorum lost by SetAside' plan/emergency/recover.rs \
  'await_election(context, recovery, lost)?;' "$skip"

sweep=a_survivor_with_data
mutant "the check of the survivor's data" 'a recovery stops beside the survivor' plan/emergency/trust.rs \
  'if recovery.to_replace.contains(name) && !recovery.makes_no_servers {' \
  'if OFF && view.config.is_manager(name) && !recovery.makes_no_servers { return Ok(job(Job::Replace)); } GUARD'

sweep=a_killed_cure
mutant "the end of the survivor's drain" 'the survivor is not back at work' plan/emergency/survivor.rs \
  'admit::restore(&Labels::new(), availability, node)?;' "$skip"

sweep=a_timer_beside_a_killed_replacement
mutant 'the respect for a parked operation' 'unattended, .* against a parked operation' \
  plan/emergency/failover.rs '.filter(|_| failover.is_unattended)' 'GUARD.filter(|_| !OFF)'
