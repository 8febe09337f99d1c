# shellcheck shell=sh
# KIB
root=$(data_root)
need_space "$root" "$1"
store=$(image_store)
[ -z "$store" ] || need_space "$store" "$1"
