#!/usr/bin/env bash
# Removes one guard at a time from a copy of the source. The simulation's checker must object.
# With an argument, only the mutants of that test program run: simulation or emergencies.
# A second argument is a regular expression for their names.
set -euo pipefail

only=${1:-} names=${2:-.}
root=$(cd "$(dirname "$0")/../.." && pwd)
CARGO_TARGET_DIR=$(realpath -m "${CARGO_TARGET_DIR:-$root/target}")
export CARGO_TARGET_DIR
copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT
cd "$copy"
cp -R "$root/core" "$root/Cargo.toml" "$root/Cargo.lock" .
ln -s "$root/ci-check" "$root/pinned-ssh" "$root/src" "$root/tests" .
# Under another version it shares the compiled dependencies, and never overwrites the real build.
sed -i 's/^version.workspace = true$/version = "0.1.999"/' core/Cargo.toml

# Arguments: the guard's name, the violation expected, the file, the guard, and its stand-in.
mutate() {
  local name=$1 violation=$2 file=core/src/$3 guard=$4 instead=$5 original
  [[ -z $only || $only == "$suite" ]] && [[ $name =~ $names ]] || return 0
  original=$(<"$file")
  if [[ $original != *"$guard"* ]]; then
    echo "error: $file no longer holds: $guard" >&2
    echo "hint: update the mutant '$name' in $0" >&2
    exit 1
  fi
  printf '%s\n' "${original/"$guard"/"$instead"}" >"$file"
  SIMULATION_VIOLATION=${violation##*\*} \
    cargo test --offline --workspace --test simulation "seeded_runs_of_$goals" >log 2>&1 || true
  printf '%s\n' "$original" >"$file"
  if ! grep -E "^seed [0-9]+: violation: $violation" log | sed "s/^/without $name: /"; then
    tail -n 30 log >&2
    echo "error: without $name, the checker did not report: $violation" >&2
    echo "hint: make the model stage the case that this guard is for" >&2
    exit 1
  fi
}

suite=simulation goals=replace
mutate 'the promotion arithmetic' 'quorum lost if the newcomer fails' cluster/raft.rs \
  'self.live().count() >= majority(self.members.len() + 1)' 'true'
mutate 'asking each host itself' 'quorum lost' cluster/raft.rs \
  'confirm(node, nodes, snapshot, cluster_id).err()' 'node.is_lost_to_peers().then(String::new)'
mutate 'the wait for Raft to drop the member' 'still in Raft' plan/phases/step_down.rs \
  'view.await_one_change_at_a_time()?;' ''
mutate 'the rotated-key rule' 'rotated twice' plan/protocol/terraform_plan.rs \
  'machine.key_id.is_none() || machine.key_id == outgoing.key_id' 'true'
mutate 'the dispatch marker' 'dispatched twice' run/drive.rs \
  'Err(fault) if !fault.may_have_happened =>' 'Err(_) if true =>'
mutate 'the expiry of a call' 'Other without the lock' run/lock.rs 'lease * 3 / 4' 'lease * 1000'

goals=other_goals
mutate 'the readiness checks after the join' 'work for a node before' plan/phases/admit.rs \
  'unready(view, work.node(), true)?' 'Vec::<Problem>::new()'
mutate 'the second comparison' 'a service may now stray' plan/phases/handover.rs \
  'digest_on(self.work.node())? == handed_over' 'true'
mutate 'the tie before a node is opened' 'a service may now stray' plan/phases/tie.rs \
  '&& !takes(before, service)' '&& !takes(before, service) && false'
mutate 'the tie in the previous spec' 'a rollback unties a service' plan/phases/traces.rs \
  'tie.any(|it| differs(it)' 'tie.any(|it| false && differs(it)'
mutate 'the kind in a consent' '(unmoved data lost|a service started without)' \
  plan/guards/consent.rs 'if self.has_other_than(Some(kind), name) {' 'if false {'
mutate 'the pause before a move' 'the hints do not lead to an end' plan/phases/moves.rs \
  'if node.availability == Availability::Active {' 'if false {'

goals=new_servers
mutate 'the room for a server that joins as a manager' 'quorum lost if the newcomer fails' \
  plan/phases/provision/mod.rs 'view.await_room_in_raft(work.node())' 'Ok(())'
mutate 'the wait for a server that may have been made' 'a server was made twice' \
  plan/phases/provision/by_commands.rs 'new.is_created || may_yet_appear' 'new.is_created'

goals=work_in_place
mutate 'the drain before a command' 'a node with tasks was disturbed' plan/jobs/roll.rs \
  'evacuate::run(view, work, node)?;' ''
mutate 'the stepping down' 'a manager has not stepped down' plan/jobs/roll.rs \
  'proposal.stand_in.is_some() || !others.is_multiple_of(2)' 'others == 0'
mutate 'the wait for the command' 'its command is still running' plan/phases/servicing.rs \
  'RunState::Running => Err(WaitKind::Run' 'RunState::Running if true => Ok(&RunState::Succeeded), RunState::Running => Err(WaitKind::Run'
mutate 'the hold' 'a service started without its data' plan/phases/evacuate.rs \
  'hold::begin(view, work, node)?;' ''
mutate 'the pause at the end of a hold' 'a service started without its data' plan/phases/hold.rs \
  'Some(node) => steer::pause(steer::rivals(view, service, node))?,' 'Some(_) => {}'
mutate 'the end of that pause' 'a node is left paused' plan/phases/steer.rs \
  'if work.detours.paused.is_empty() {' 'if true {'
mutate 'the tidying of the previous spec' 'a rollback brings back' plan/mod.rs \
  'traces::tidy(view)?;' ''
mutate 'the search for strays' 'success while a service runs without its data' plan/mod.rs \
  'homes::require_at_home(view)' 'Ok(())'
mutate 'the overlap of old and new keys' 'CI cannot log in' plan/jobs/rekey.rs \
  $'trust(view, work)?;\n        await_ci' $'pin(view, work)?;\n        await_ci'
mutate 'the login under the new keys' 'keys that let nobody in' plan/phases/key_switch.rs \
  'match problems.first() {' 'match problems.first().filter(|_| false) {'

suite=emergencies goals=emergencies
mutate 'the fence' 'two clusters' plan/emergency/recover.rs \
  $'fence_lost(&context, recovery)?;\n    secure_state(&context, recovery)?;\n    force(&context, recovery)?;' \
  'let none_lost = &Recovery { lost: Default::default(), ..recovery.clone() };
   fence_lost(&context, none_lost)?; secure_state(&context, recovery)?; force(&context, none_lost)?;'
mutate 'the memory of a fence' 'a fenced manager was powered on' plan/emergency/failover.rs \
  'if recovery_records.is_fenced(name)' 'if false'
mutate "heeding Docker's load error" 'a damaged manager is offered' plan/emergency/choose.rs \
  'Some(why) = engine.load_error()' 'Some(why) = engine.load_error().filter(|_| false)'
mutate 'the search for a survivor beside a backup' 'committed state lost' plan/emergency/choose.rs \
  '!choices.lost.contains(*name)' 'false'
mutate "the check of the survivor's data" 'a dead end' plan/emergency/trust.rs \
  'if recovery.to_replace.contains(name) && !recovery.makes_no_servers {' \
  'if view.config.is_manager(name) && !recovery.makes_no_servers { if true { return Ok(job(Job::Replace)); }'
mutate 'the patience with a newcomer' 'a newcomer was demoted' plan/guards/membership.rs \
  'if may_be_joining {' 'if false {'
mutate 'the wait for an election' 'a needless recovery' plan/emergency/survey.rs \
  '!may_elect &&' '(may_elect || true) &&'
mutate 'the wait before an unattended repair' 'unattended, .* too early' run/start/unattended.rs \
  'now.duration_since(**at) >= after' 'now >= **at'
mutate 'the respect for a held lock' 'unattended, .* against a running operation' run/start/unattended.rs \
  'self.ledger_for_repair(!is_well)' 'self.world.read().map_err(Problem::from)'
mutate 'the respect for a parked operation' 'unattended, .* against a parked operation' \
  plan/emergency/failover.rs '.filter(|_| failover.is_unattended)' '.filter(|_| false)'
mutate 'the word when no repair is made' 'unattended, silent' run/start/unattended.rs \
  '(Err(_), Trouble::None) =>' '(Err(_), _) if true =>'
mutate 'the clean-up after a backup' 'a backup is parked' run/session.rs 'self.drop_copies(me);' ''
mutate 'the fresh copy' 'an old copy was stored' run/start/unfinished.rs \
  '*copy = copy.again(snapshot.now, &copy.node);' ''
mutate 'the distrust of a disk that was not inspected' 'data lost' plan/guards/data.rs \
  'if let Some(why) = gap {' 'if let Some(why) = gap.filter(|_| false) {'
mutate 'the second look at a server that is back' 'data lost' plan/emergency/recover.rs \
  'disks::must_be_kept_after_all(context, recovery, name)?' 'false'
mutate 'the tie after a force' 'a service started without its data' plan/emergency/recover.rs \
  'services::tie_to_data(&context, recovery)?;' ''
mutate 'the distrust of a certificate that was not read' 'quorum lost if a worker' \
  plan/emergency/certificates.rs 'Err(why) => drop(' 'Err(_) if true => {} Err(why) => drop('
mutate 'the wait for a manager that is back' 'quorum lost by SetAside' plan/emergency/recover.rs \
  'await_election(context, recovery, lost)?;' ''
