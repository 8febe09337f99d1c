#!/usr/bin/env bash
# explain.sh TEST_BINARY times `explain` on synthetic swarms of 100 and 1,000 nodes, with 30 tasks
# on each. It fails if the CPU time grows over twelvefold, or the memory reaches 200 MiB.
set -euo pipefail
# shellcheck source=benches/common.sh
. "$(dirname "$0")/common.sh"
binary=$1
readonly rounds=3 growth_limit=12 memory_limit=200

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# Each service has 10 replicas. One in ten is pinned to a rack that is full.
# shellcheck disable=SC2016
readonly shapes='
  def id($kind): ($kind + tostring + "x" * 25)[:25];
  def stamp: {Version: {Index: .}, CreatedAt: "2026-01-01T00:00:00.123456789Z", UpdatedAt: "2026-01-01T00:00:01.123456789Z"};
  def template: {
    ContainerSpec: {Image: ("registry.example/app:1@sha256:" + "0" * 64), Labels: {"com.docker.stack.namespace": "app"},
      Env: [range(8) | "SETTING_\(.)=a value of ordinary length"], Isolation: "default"},
    Resources: {Limits: {}, Reservations: {NanoCPUs: 100000000, MemoryBytes: 134217728}},
    Placement: {Platforms: [{Architecture: "amd64", OS: "linux"}], MaxReplicas: 1,
      Constraints: (["node.labels.zone==a"] + if . % 10 == 0 then ["node.labels.rack==\(. / 30 | floor)"] else [] end)},
    Networks: [{Target: (0 | id("network")), Aliases: ["app"]}], ForceUpdate: 0};
  def nodes: range($size) | stamp + {ID: id("node"),
    Spec: {Labels: {zone: "a", rack: "\(. / 10 | floor)"}, Role: "worker", Availability: "active"},
    Description: {Hostname: "node-\(.)", Platform: {Architecture: "x86_64", OS: "linux"},
      Resources: {NanoCPUs: 8000000000, MemoryBytes: 34359738368}, TLSInfo: {TrustRoot: ("A" * 800)},
      Engine: {EngineVersion: "28.0.0", Plugins: [range(18) | {Type: "Log", Name: "driver-\(.)"}]}},
    Status: {State: "ready", Addr: "192.0.2.1"}};
  def services: range($size * 3) | stamp + {ID: id("service"),
    Spec: {Name: "service-\(.)", Labels: {}, TaskTemplate: template, Mode: {Replicated: {Replicas: 10}}}};
  def tasks: range($size * 3) as $service | ($service | template) as $spec | range(10) as $slot
    | $service * 10 + $slot | stamp + {ID: id("task"), Labels: {}, Spec: $spec, Slot: $slot,
      ServiceID: ($service | id("service")), NodeID: (($service / 30 | floor) * 10 + $slot | id("node")),
      DesiredState: "running", Status: {Timestamp: "2026-01-01T00:00:01.123456789Z", State: "running",
        Message: "started", ContainerStatus: {ContainerID: ("c" * 64), PID: 4242, ExitCode: 0}, PortStatus: {}},
      NetworksAttachments: [{Network: {ID: (0 | id("network")), Spec: {Name: "app", Scope: "swarm"},
        DriverState: {Name: "overlay"}}, Addresses: ["10.0.1.5/24"]}]};'

for size in 100 1000; do
  mkdir "$scratch/$size"
  touch "$scratch/$size/_ping"
  echo '{"Name": "node-0", "Swarm": {"LocalNodeState": "active", "NodeID": "", "NodeAddr": "",
    "ControlAvailable": true, "Error": "", "RemoteManagers": null, "Cluster": {"ID": "synthetic"}}}' >"$scratch/$size/info"
  for list in nodes services tasks; do
    jq -cn --argjson size $size "$shapes [$list]" >"$scratch/$size/$list"
  done
done

for ((round = 0; round < rounds; round++)); do
  for size in 100 1000; do
    SNAPSHOT=$scratch/$size command time --append --output "$scratch/$size/runs" --format '%U %S %M' \
      "$binary" --ignored explain_a_synthetic_snapshot >"$scratch/output" || true
    if ! grep -q 'ok. 1 passed' "$scratch/output"; then
      cat "$scratch/output" >&2
      fail "explain failed on $size nodes" 'see its output above'
    fi
  done
done

cpu_seconds() { median <(awk '{ print $1 + $2 }' "$scratch/$1/runs"); }

awk -v small="$(cpu_seconds 100)" -v large="$(cpu_seconds 1000)" -v bytes="$(wc -c <"$scratch/1000/tasks")" \
  -v growth_limit=$growth_limit -v memory_limit=$memory_limit '
  $3 / 1024 > peak { peak = $3 / 1024 }
  END {
    printf "100 nodes    %6.2f s\n", small
    printf "1,000 nodes  %6.2f s  ratio %.1f (limit %s), %.0f MB of tasks\n", large, large / small, growth_limit, bytes / 1e6
    printf "peak memory  %6.0f MiB (limit %s)\n", peak, memory_limit
    exit large / small > growth_limit || peak >= memory_limit
  }' "$scratch/1000/runs"
