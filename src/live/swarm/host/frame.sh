# shellcheck shell=sh
# MARK COMMAND...: prints the command's output between two marks, and then its status and stderr.
# The marks are put together here, so a login that echoes its command line prints none of them.
mark=$1 status=0
shift
printf '<%s>' "$mark"
{ complaint=$("$@" 2>&1 >&3 3>&-) || status=$?; } 3>&1
printf '</%s>%s %s<%s/>' "$mark" "$status" "$complaint" "$mark"
exit "$status"
