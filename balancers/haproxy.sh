#!/bin/sh
# Takes a node out of HAProxy, or puts it in, over the runtime API. See docs/balancer.md.
#
#   haproxy.sh leave|join SOCKET NAME ADDRESS BACKEND:PORT...
#
# It needs HAProxy 2.6 or later, socat, and a socket of level admin.
set -eu

verb=$1 socket=$2 name=$3 address=$4
shift 4

# How many seconds open connections get to end, and a server to pass its check.
patience=${HAPROXY_PATIENCE:-30}

fail() {
  echo "$1" >&2
  exit 1
}

ask() {
  printf '%s\n' "$1" | socat -t 10 stdio "unix-connect:$socket"
}

# HAProxy reports a refusal only in its answer. `$2` is a pattern for the answer to expect.
order() {
  answer=$(ask "$1")
  # shellcheck disable=SC2254  # It is meant as a pattern.
  case $answer in
    ${2-}) ;;
    *) fail "HAProxy answers \`$1\` with: $answer" ;;
  esac
}

# Sets `status` and `sessions`. Both are empty if the backend has no server of that name.
look() {
  table=$(ask "show stat $1 -1 -1")
  case $table in
    '# pxname,'*) ;;
    *) fail "HAProxy does not list the backend $1: $table" ;;
  esac
  row=$(printf '%s\n' "$table" | awk -F, -v name="$name" '$2 == name { print $5, $18 }')
  sessions=${row%% *} status=${row#* }
}

# A server comes out of `maint` as "UP 1/3", before it has been checked.
has_passed_check() {
  case $status in
    'UP 1/'*) false ;;
    UP*) true ;;
    *) false ;;
  esac
}

leave() {
  for target; do
    look "${target%:*}"
    case $status in
      '' | MAINT*) ;;
      *) order "set server ${target%:*}/$name state drain" ;;
    esac
  done
  deadline=$(($(date +%s) + patience))
  for target; do
    look "${target%:*}"
    while [ "${sessions:-0}" -gt 0 ] && [ "$(date +%s)" -lt "$deadline" ]; do
      sleep 1
      look "${target%:*}"
    done
    # A server in `drain` still gets the clients that stick to it.
    [ -z "$status" ] || order "set server ${target%:*}/$name state maint"
  done
}

join() {
  for target; do
    server=${target%:*}/$name
    look "${target%:*}"
    if [ -z "$status" ]; then
      order "add server $server $address:${target##*:} check" 'New server registered*'
    else
      order "set server $server addr $address" '*[Cc]hange*'
    fi
    order "enable health $server"
    order "set server $server state ready"
  done
  deadline=$(($(date +%s) + patience))
  for target; do
    look "${target%:*}"
    until has_passed_check; do
      [ "$(date +%s)" -lt "$deadline" ] || fail "HAProxy lists ${target%:*}/$name as $status"
      sleep 1
      look "${target%:*}"
    done
  done
}

case $verb in
  leave) leave "$@" ;;
  join) join "$@" ;;
  *) fail "usage: $0 leave|join SOCKET NAME ADDRESS BACKEND:PORT..." ;;
esac
