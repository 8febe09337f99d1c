#!/usr/bin/env bash
# Usage: packaging/test.sh LAB
# Installs the last commit in each way that docs/install.md gives, and uses each outside the checkout.
set -euo pipefail

lab=$(realpath "$1")
checkout=$(realpath "$(dirname "$0")/..")
# The builds are kept there, since the work below happens in a scratch folder.
CARGO_TARGET_DIR=$(realpath "${CARGO_TARGET_DIR:-$checkout/target}")
export CARGO_TARGET_DIR
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"; [ -z "${server-}" ] || kill "$server"' EXIT
trap 'echo "error: line $LINENO failed: $BASH_COMMAND" >&2' ERR
cd "$scratch"

cargo install --locked --git "file://$checkout" swarmctl ci-check --root from-cargo

archive=$("$checkout/packaging/dist.sh")
release=$(dirname "$archive")
python3 -u -m http.server --bind 127.0.0.1 --directory "$release" 0 >server.log 2>&1 &
server=$!
until url=$(grep -om1 'http://127.0.0.1:[0-9]*' server.log); do sleep 0.1; done
"$checkout/packaging/index.sh" "$release" "$url"
(cd "$release" && sha256sum --check SHA256SUMS)
grep "sha256 \"$(sha256sum <"$archive" | cut -d ' ' -f 1)\"" "$release/swarmctl.rb"
curl -fsSL "$url/install.sh" | INSTALL_DIR=$scratch/from-installer/bin sh
mkdir from-archive
tar -xzf "$archive" -C from-archive --strip-components=1 --no-overwrite-dir
for file in man/man1/{swarmctl,swarmctl-keys-push,ci-check-verify}.1 zsh/site-functions/_ci-check \
  swarmctl/monitoring/alerts.yml doc/swarmctl/{LICENSE-MIT,LICENSE-APACHE,third-party/INDEX}; do
  test -s "from-archive/share/$file"
done

# No musl target need be installed: the same script also links glibc statically.
mkdir -p gate/bin
tar -xzf "$("$checkout/packaging/gate.sh" "$(rustc --print host-tuple)")" -C gate/bin
ldd gate/bin/ci-check 2>&1 | grep -E 'statically linked|not a dynamic'
test -s gate/bin/third-party/INDEX

printf 'ssh -o StrictHostKeyChecking=%s host\n' yes >strict.sh
sed s/=yes/=no/ strict.sh >lax.sh
for prefix in gate from-cargo from-archive from-installer; do
  echo "== $prefix" >&2
  "$prefix/bin/ci-check" lint strict.sh
  status=0
  "$prefix/bin/ci-check" lint lax.sh || status=$?
  test "$status" = 1
done

# The demo runs the swarmctl beside it, and checks the replacement without its help.
cp "$lab" from-installer/bin/
from-installer/bin/lab demo

"$lab" up >lab.env
# shellcheck source=/dev/null
. ./lab.env
for prefix in from-cargo from-archive from-installer; do "$prefix/bin/swarmctl" quorum; done

echo '== the .deb, on a manager and with no config' >&2
docker cp -q "$release"/swarmctl_*.deb "$LAB_NAME-manager-1:/root/swarmctl.deb"
docker exec "$LAB_NAME-manager-1" sh -ec 'dpkg --install /root/swarmctl.deb
  systemctl cat swarmctl-quorum.timer >/dev/null; swarmctl quorum'

# No registry need be in reach: the lab's own Debian stands in for the base image.
echo '== the image' >&2
base=$(docker inspect --format '{{.Config.Image}}' "$LAB_NAME-manager-1")
docker build --quiet --network none --tag swarmctl-package --build-arg "BASE=$base" \
  --file "$checkout/packaging/Dockerfile" "$release"
install -D -m 600 "$LAB_DIR/operator_key" ssh/id_ed25519
"$lab" secret >ssh/known_hosts
docker run --rm --network host --volume "$scratch/ssh:/root/.ssh:ro" swarmctl-package \
  --host "root@$(cut -d ' ' -f 1 ssh/known_hosts | head -n 1)" quorum
docker rmi swarmctl-package
"$lab" down
