# Run with: promtool test rules monitoring/alerts.test.yml
rule_files:
  - alerts.yml
tests:
  - name: a healthy cluster, and a short election, raise nothing
    interval: 1m
    input_series:
      - series: swarmctl_quorum_status{swarm="prod"}
        values: 0 0 1 0x27
      - series: swarmctl_quorum_state{swarm="prod", state="healthy"}
        values: 1 1 0 1x27
      - series: swarmctl_quorum_last_check_timestamp_seconds{swarm="prod"}
        values: 0+60x30
    promql_expr_test:
      - expr: count by (alertname, severity) (ALERTS{alertstate="firing"})
        eval_time: 2m
        exp_samples: []
      - expr: count by (alertname, severity) (ALERTS{alertstate="firing"})
        eval_time: 25m
        exp_samples: []

  - name: a dead manager warns, and a lost quorum pages at once
    interval: 1m
    input_series:
      - series: swarmctl_quorum_status{swarm="prod"}
        values: 1x5 2x5 0x5
      - series: swarmctl_quorum_state{swarm="prod", state="healthy"}
        values: 0x11 1x5
      - series: swarmctl_quorum_state{swarm="prod", state="split"}
        values: 0x17
      - series: swarmctl_quorum_last_check_timestamp_seconds{swarm="prod"}
        values: 0+60x30
    promql_expr_test:
      - expr: count by (alertname, severity) (ALERTS{alertstate="firing"})
        eval_time: 1m
        exp_samples: []
      - expr: count by (alertname, severity) (ALERTS{alertstate="firing"})
        eval_time: 3m
        exp_samples:
          - labels: '{alertname="SwarmDegraded", severity="warning"}'
            value: 1
      - expr: count by (alertname, severity) (ALERTS{alertstate="firing"})
        eval_time: 6m
        exp_samples:
          - labels: '{alertname="SwarmQuorumLost", severity="critical"}'
            value: 1
      - expr: count by (alertname, severity) (ALERTS{alertstate="firing"})
        eval_time: 13m
        exp_samples: []

  - name: a split is not called a lost quorum
    interval: 1m
    input_series:
      - series: swarmctl_quorum_status{swarm="prod"}
        values: 2x5
      - series: swarmctl_quorum_state{swarm="prod", state="split"}
        values: 1x5
      - series: swarmctl_quorum_last_check_timestamp_seconds{swarm="prod"}
        values: 0+60x30
    promql_expr_test:
      - expr: count by (alertname, severity) (ALERTS{alertstate="firing"})
        eval_time: 1m
        exp_samples:
          - labels: '{alertname="SwarmSplit", severity="critical"}'
            value: 1

  - name: a warning on a healthy cluster is not called degraded
    interval: 1m
    input_series:
      - series: swarmctl_quorum_status{swarm="prod"}
        values: 1x20
      - series: swarmctl_quorum_state{swarm="prod", state="healthy"}
        values: 1x20
      - series: swarmctl_quorum_notice{swarm="prod", kind="operation-parked", level="warning"}
        values: 1x20
      - series: swarmctl_quorum_notice{swarm="prod", kind="operation-running", level="notice"}
        values: 1x20
      - series: swarmctl_quorum_last_check_timestamp_seconds{swarm="prod"}
        values: 0+60x30
    promql_expr_test:
      - expr: count by (alertname, severity) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples: []
      - expr: count by (alertname, severity) (ALERTS{alertstate="firing"})
        eval_time: 16m
        exp_samples:
          - labels: '{alertname="SwarmNeedsAttention", severity="warning"}'
            value: 1

  - name: a disk that is nearly full
    interval: 1m
    input_series:
      - series: swarmctl_quorum_status{swarm="prod"}
        values: 2x5
      - series: swarmctl_quorum_confirmed{swarm="prod"}
        values: 1x5
      - series: swarmctl_quorum_state{swarm="prod", state="healthy"}
        values: 1x5
      - series: swarmctl_quorum_notice{swarm="prod", kind="disk-filling", level="critical"}
        values: 1x5
      - series: swarmctl_quorum_last_check_timestamp_seconds{swarm="prod"}
        values: 0+60x30
    promql_expr_test:
      - expr: count by (alertname, severity) (ALERTS{alertstate="firing"})
        eval_time: 4m
        exp_samples:
          - labels: '{alertname="SwarmNeedsAttentionNow", severity="critical"}'
            value: 1

  - name: a check that cannot see
    interval: 1m
    input_series:
      - series: swarmctl_quorum_status{swarm="prod"}
        values: 3x10
      - series: swarmctl_quorum_last_check_timestamp_seconds{swarm="prod"}
        values: 0+60x30
    promql_expr_test:
      - expr: count by (alertname, severity) (ALERTS{alertstate="firing"})
        eval_time: 4m
        exp_samples: []
      - expr: count by (alertname, severity) (ALERTS{alertstate="firing"})
        eval_time: 6m
        exp_samples:
          - labels: '{alertname="SwarmQuorumUnknown", severity="warning"}'
            value: 1

  - name: a check that has stopped leaves a file that still says OK
    interval: 1m
    input_series:
      - series: swarmctl_quorum_status{swarm="prod"}
        values: 0x20
      - series: swarmctl_quorum_last_check_timestamp_seconds{swarm="prod"}
        values: 0 60 120x18
    promql_expr_test:
      - expr: count by (alertname, severity) (ALERTS{alertstate="firing"})
        eval_time: 11m
        exp_samples: []
      - expr: count by (alertname, severity) (ALERTS{alertstate="firing"})
        eval_time: 13m
        exp_samples:
          - labels: '{alertname="SwarmQuorumCheckStopped", severity="critical"}'
            value: 1

  - name: no metrics at all
    interval: 1m
    input_series: []
    promql_expr_test:
      - expr: count by (alertname, severity) (ALERTS{alertstate="firing"})
        eval_time: 9m
        exp_samples: []
      - expr: count by (alertname, severity) (ALERTS{alertstate="firing"})
        eval_time: 11m
        exp_samples:
          - labels: '{alertname="SwarmQuorumCheckMissing", severity="critical"}'
            value: 1

  - name: a stuck drain pages as itself, not as a lost quorum, and hides no dead manager
    interval: 1m
    input_series:
      - series: swarmctl_quorum_status{swarm="prod"}
        values: 0x4 2x15
      - series: swarmctl_quorum_confirmed{swarm="prod"}
        values: 1x20
      - series: swarmctl_quorum_state{swarm="prod", state="healthy"}
        values: 1x10 0x9
      - series: swarmctl_quorum_notice{swarm="prod", kind="slow-drain", level="notice", node="worker-1"}
        values: 1x4 stale
      - series: swarmctl_quorum_notice{swarm="prod", kind="slow-drain", level="critical", node="worker-1"}
        values: _x5 1x15
      - series: swarmctl_quorum_last_check_timestamp_seconds{swarm="prod"}
        values: 0+60x20
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 4m
        exp_samples: []
      - expr: count by (alertname, node) (ALERTS{alertstate="firing"})
        eval_time: 9m
        exp_samples:
          - labels: '{alertname="SwarmDrainStuck", node="worker-1"}'
            value: 1
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples:
          - labels: '{alertname="SwarmDrainStuck"}'
            value: 1
          - labels: '{alertname="SwarmDegraded"}'
            value: 1
  - name: a broken path alerts before a missing replica, and a check that has stopped alerts too
    interval: 1m
    input_series:
      - series: swarmctl_health_fault{swarm="prod", kind="overlay", level="critical", nodes="worker-1"}
        values: 1x40
      - series: swarmctl_health_fault{swarm="prod", kind="replicas", level="warning", name="web"}
        values: 1x40
      - series: swarmctl_health_last_check_timestamp_seconds{swarm="prod"}
        values: 0x40
      - series: swarmctl_quorum_last_check_timestamp_seconds{swarm="prod"}
        values: 0+60x40
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 6m
        exp_samples:
          - labels: '{alertname="SwarmServiceBroken"}'
            value: 1
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 35m
        exp_samples:
          - labels: '{alertname="SwarmServiceBroken"}'
            value: 1
          - labels: '{alertname="SwarmServiceDegraded"}'
            value: 1
          - labels: '{alertname="SwarmHealthUnknown"}'
            value: 1
