#!/usr/bin/env bash
# The Docker engine that hosts the labs. Callers hold the locks in src/engine.rs.
#   start  print the running engine's address, after starting an engine of our own if there is none
#   stop   stop our own engine, and never another
set -euo pipefail
# shellcheck source=tests/lab/scripts/common.sh
. "$(dirname "$0")/common.sh"
run=/run/swarmctl-lab
own=unix://$run/docker.sock

# Lab hosts are reached by their bridge addresses, so only a local engine will do.
answers() { [[ $1 == unix://* ]] && docker -H "$1" version >/dev/null 2>&1; }

find_engine() {
  local address=$own
  if ! answers "$address"; then
    address=$(docker context inspect --format '{{.Endpoints.docker.Host}}' 2>/dev/null) || return
    answers "$address" || return
  fi
  echo "$address"
}

own_is_running() { grep -qsF "$own" "/proc/$pid/cmdline"; }
pid=$(cat "$run/dockerd.pid" 2>/dev/null || echo none)

case $1 in
  start)
    if find_engine; then exit; fi
    say "starting a Docker engine at $own"
    mkdir -p "$run"
    own_is_running || rm -f "$run/dockerd.pid"
    setsid dockerd -H "$own" --data-root "$home/engine" --exec-root "$run/exec" \
      --pidfile "$run/dockerd.pid" --bridge=none --iptables=false --ip-forward=false \
      </dev/null >"$home/engine.log" 2>&1 &
    until answers "$own"; do
      ((SECONDS < 60)) || fail "the Docker engine did not start" "read $home/engine.log"
      sleep 0.2
    done
    echo "$own"
    ;;
  stop)
    # Root's engine may serve other users' labs too, and only root stops it.
    { own_is_running && [ -O "/proc/$pid" ]; } || exit 0
    say "stopping the Docker engine at $own"
    kill "$pid"
    while own_is_running; do
      ((SECONDS < 60)) || fail "the Docker engine did not stop" "read $home/engine.log"
      sleep 0.1
    done
    ;;
esac
