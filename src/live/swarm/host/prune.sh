# shellcheck shell=sh
# Deletes the build cache, and each unused image that its registry still gives to this host.
ask() {
  timeout 60 docker -H unix:///var/run/docker.sock "$@" 2>/dev/null
}

# can_be_pulled IMAGE: each of its names must have a digest that can be pulled.
can_be_pulled() {
  digests=$(ask image inspect --format '{{range .RepoDigests}}{{println .}}{{end}}' "$1") || return
  tags=$(ask image inspect --format '{{range .RepoTags}}{{println .}}{{end}}' "$1") || return
  [ -n "$digests" ] || return
  for tag in $tags; do
    printf '%s\n' "$digests" | grep -qF "${tag%:*}@" || return
  done
  for digest in $digests; do
    ask pull --quiet "$digest" >/dev/null || return
  done
}

images=$(ask image ls --quiet --no-trunc) || exit 0
ask builder prune --all --force >/dev/null || true
for image in $(printf '%s\n' "$images" | sort -u); do
  users=$(ask ps --all --quiet --filter "ancestor=$image") || continue
  if [ -z "$users" ] && can_be_pulled "$image"; then
    ask image rm --force "$image" >/dev/null || true
  fi
done
