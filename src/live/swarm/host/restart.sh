# shellcheck shell=sh
# JOB: starts the restart. The job is restart_job.sh.
need_unit
detach "$1"
