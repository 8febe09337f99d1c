# shellcheck shell=sh
# STEP...: runs each step, which is a function below and its arguments with commas between them.
# Its output stands between a line `>` and a line `= STATUS`. bash reaches the network by itself,
# which saves a process for each probe. Any other shell needs nc, ping and nslookup.
# shellcheck disable=SC2059,SC2317,SC2329,SC3025,SC3045

has() {
  command -v "$1" >/dev/null && return
  echo "neither bash nor $1 is installed"
  return 127
}

# connect ADDRESS PORT
connect() {
  if [ "$BASH_VERSION" ]; then
    true <"/dev/tcp/$1/$2"
  else
    has nc || return
    case $(nc -h 2>&1) in
      *-z*) nc -v -z -w 3 "$1" "$2" ;;
      *) nc -w 3 "$1" "$2" -e true ;;
    esac </dev/null
  fi
}

# full_size ADDRESS BYTES. Linux forbids the fragmenting of either packet. A closed UDP port answers
# with a refusal, but after a few in a row only once a second.
full_size() {
  if [ "$BASH_VERSION" ]; then
    for _ in 1 2 3 4 5 6 7; do
      dd if=/dev/zero "bs=$2" count=1 >&3 || return
      read -r -t 0.3 _ <&3
      [ $? -gt 128 ] || return 1
    done 3<>"/dev/udp/$1/9"
    return 1
  fi
  has ping && ping -q -c 1 -W 2 -s "$2" "$1"
}

# resolve SIZE QUERIES NAME...: prints Docker's answers in hex, or else what nslookup says of each
# name. QUERIES is a format for printf, and dd cuts its output into packets.
resolve() {
  if [ "$BASH_VERSION" ]; then
    {
      printf "$2" | dd "obs=$1" 2>/dev/null >&3
      timeout 2 dd bs=4096 count=$(($# - 2)) 2>/dev/null <&3 | od -An -v -tx1
    } 3<>/dev/udp/127.0.0.11/53
    return
  fi
  has nslookup || return
  shift 2
  for name; do
    echo "name $name"
    timeout 2 nslookup -type=a "$name." 127.0.0.11
  done
}

# Prints each listening socket's address, and how many connections wait for it. They come first.
queues() {
  awk 'BEGIN {
    for (i = 1; i < ARGC; i++)
      while ((getline <ARGV[i]) > 0 && ($1 == "sl" || $4 == "0A")) if ($4 == "0A") print $2, $5
  }' /proc/net/tcp /proc/net/tcp6
}

# balanced NAMESPACE HEX_PORT: prints the connections to that port which IPVS has passed on.
balanced() {
  # shellcheck disable=SC2154
  nsenter "--net=$netns/$1" grep " $2 " /proc/net/ip_vs_conn
}

backends() {
  [ ! -e /proc/net/ip_vs ] || cat /proc/net/ip_vs
}

# link_with ADDRESS: prints the name and the MTU of the interface that has it, if `ip` can tell.
link_with() {
  # shellcheck disable=SC2046
  set -- $(ip -o address show to "$1" 2>/dev/null)
  [ $# -lt 2 ] || { read -r mtu <"/sys/class/net/$2/mtu" && echo "$2 $mtu"; }
}

gossip_complaints() {
  journalctl --quiet --output cat --since -10s _COMM=dockerd 2>/dev/null |
    sed -n 's/.*Was able to connect to \([^ ]*\) .*network may be misconfigured.*/\1/p'
}

# stopped_by_hand FOLDER, which is a format for printf.
stopped_by_hand() {
  grep -o '"HasBeenManuallyStopped":[a-z]*' "$(printf "$1")/config.v2.json"
}

set -f
for step; do
  IFS=,
  # shellcheck disable=SC2086
  set -- $step
  IFS=' '
  echo '>'
  "$@"
  echo "= $?"
done
