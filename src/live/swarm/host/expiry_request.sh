# shellcheck shell=sh
# EXPIRY REFUSAL COMMAND...: passes the HTTP request on stdin to the command, unless it arrives
# after this host's uptime has passed EXPIRY.
IFS= read -r first_line
read -r uptime _ </proc/uptime
if [ "${uptime%.*}${uptime#*.}" -ge "$1" ]; then
  body="{\"message\":\"$2\"}"
  printf 'HTTP/1.0 408 Request Timeout\r\nContent-Length: %s\r\n\r\n%s' "${#body}" "$body"
  exit
fi
shift 2
{
  printf '%s\n' "$first_line"
  cat
} | "$@"
