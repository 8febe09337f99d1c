#!/bin/sh
# Runs on a manager of a new lab, and creates its services.
set -eu
docker network create --driver overlay --attachable lab

service() {
  docker service create --detach --no-resolve-image --init --endpoint-mode dnsrr \
    --stop-grace-period 2s --update-monitor 1s "$@"
}
service --name api --replicas 3 app:1 /bin/busybox sleep 365d
service --name agent --mode global app:1 /bin/busybox sleep 365d
service --name web --network lab --update-order start-first app:1 /bin/busybox sh -c \
  'echo ok >/index.html; exec /bin/busybox httpd -f -p 8080 -h /'
