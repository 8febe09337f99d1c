#!/usr/bin/env bash
# terraform state list | from-count.sh SWARMCTL_TOML
# For servers that this module made with `count`: writes moved.tf in the current folder, and puts
# the same new addresses in swarmctl.toml. See README.md.
set -euo pipefail

fail() {
  printf 'error: %s\nhint: %s\n' "$1" "$2" >&2
  exit 1
}

usage="in the Terraform folder, run: terraform state list | $0 ../swarmctl.toml"
if [ $# != 1 ] || [ ! -f "$1" ]; then fail "the one argument must be the path of swarmctl.toml" "$usage"; fi
[ ! -e moved.tf ] || fail "moved.tf exists already" "run \`terraform plan\` if this script wrote it; otherwise rename it"
config=$(<"$1")

declare -A renamed
for role in manager worker; do
  renamed[hcloud_server.$role]=hcloud_server.node
  renamed[hcloud_primary_ip.$role]=hcloud_primary_ip.node
  renamed[tls_private_key.host_key_$role]=tls_private_key.host_key
  renamed[random_id.${role}_host_key_nonce]=random_id.host_key_nonce
done

blocks=
while read -r old; do
  [[ $old =~ ^module\.swarm\.([a-z_.]*(manager|worker)[a-z_]*)\[([0-9]+)\]$ ]] || continue
  resource=${renamed[${BASH_REMATCH[1]}]-}
  [ -n "$resource" ] || continue
  new="module.swarm.${resource}[\"${BASH_REMATCH[2]}-$((BASH_REMATCH[3] + 1))\"]"
  blocks+=$'moved {\n'"  from = $old"$'\n'"  to   = $new"$'\n}\n'
  config=${config//[\"\']"$old"[\"\']/"'$new'"}
done
[ -n "$blocks" ] || fail "the list holds nothing that module.swarm made with \`count\`" "$usage"

printf %s "$blocks" >moved.tf
if [ "$config" = "$(<"$1")" ]; then
  echo "Wrote moved.tf. $1 has none of the old addresses, and is unchanged. Next: terraform plan" >&2
else
  printf '%s\n' "$config" >"$1"
  echo "Wrote moved.tf, and corrected $1. Next: terraform plan" >&2
fi
