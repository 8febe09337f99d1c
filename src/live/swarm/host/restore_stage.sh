# shellcheck shell=sh
# shellcheck disable=SC2154 # restore_common.sh sets the variables.
# zstd|plain KIB: unpacks the archive on stdin beside its place, and prints tar's warnings. A line
# on stdin cannot tell a whole archive from a cut one, so `confirm` in a call of its own does that.
if [ "$1" = confirm ]; then
  sync -f "$staged"
  put "$staged/whole" </dev/null
  exit
fi
rm -rf "$staged"
(umask 022 && mkdir -p "${staged%/*}/")
need_space "${staged%/*}/" "$2"
mkdir -p "$staged/new"
failed='the unpacking has failed'
unpack() {
  exact_tar --same-owner --blocking-factor=256 --read-full-records --warning=no-timestamp -xpf - -C "$staged/new" || echo "$failed" >&2
}
said=$({ if [ "$1" = zstd ]; then { zstd -d -q -c || echo "$failed" >&2; } | unpack; else unpack; fi; } 2>&1 | tail -n 5)
case $said in *"$failed"*) rm -rf "$staged" && fail "$said" ;; esac
printf %s "$said"
