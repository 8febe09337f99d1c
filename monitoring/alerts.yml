groups:
  - name: swarmctl-quorum
    rules:
      - alert: SwarmQuorumLost
        expr: swarmctl_quorum_status == 2 unless ignoring(state) swarmctl_quorum_state{state="split"} == 1 unless swarmctl_quorum_confirmed == 1
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.swarm }} has no quorum, or has had no leader for two minutes"
          description: "Running tasks carry on. Run `swarmctl failover`."
      - alert: SwarmSplit
        expr: swarmctl_quorum_state{state="split"} == 1
        labels:
          severity: critical
        annotations:
          summary: "The managers of {{ $labels.swarm }} form two clusters"
          description: "Deploy nothing. Run `swarmctl quorum`, then `swarmctl dr --survivor NAME`."
      - alert: SwarmDegraded
        expr: (swarmctl_quorum_status == 1 or swarmctl_quorum_status == 2 and swarmctl_quorum_confirmed == 1) unless ignoring(state) swarmctl_quorum_state{state=~"healthy|split"} == 1
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "A manager of {{ $labels.swarm }} is not live"
          description: "Run `swarmctl quorum` for the cause and the next command."
      - alert: SwarmNeedsAttention
        expr: swarmctl_quorum_notice{level="warning"} == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.swarm }} has the warning {{ $labels.kind }}"
          description: "Run `swarmctl quorum` for the cause and the next command."
      - alert: SwarmNeedsAttentionNow
        expr: swarmctl_quorum_notice{level="critical", kind!="slow-drain"} == 1
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.swarm }} has the critical notice {{ $labels.kind }}"
          description: "Run `swarmctl quorum` for the cause and the next command."
      - alert: SwarmDrainStuck
        expr: swarmctl_quorum_notice{kind="slow-drain", level="critical"} == 1
        labels:
          severity: critical
        annotations:
          summary: "The drain of {{ $labels.node }} in {{ $labels.swarm }} has not finished"
          description: "Run `swarmctl explain {{ $labels.node }}`."
      - alert: SwarmQuorumUnknown
        expr: swarmctl_quorum_status == 3
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "The quorum check cannot see {{ $labels.swarm }}"
          description: "Run `swarmctl quorum`, or `swarmctl quorum --local` on a manager."
      - alert: SwarmQuorumCheckStopped
        expr: time() - swarmctl_quorum_last_check_timestamp_seconds > 600
        labels:
          severity: critical
        annotations:
          summary: "The quorum check of {{ $labels.swarm }} has not run for ten minutes"
          description: "Its metrics are stale. Run `systemctl status swarmctl-quorum.timer swarmctl-quorum.service`."
      - alert: SwarmQuorumCheckMissing
        expr: absent(swarmctl_quorum_last_check_timestamp_seconds)
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: "No quorum check is reporting"
          description: "Check node_exporter, and that --output is in its textfile directory."
  - name: swarmctl-health
    rules:
      - alert: SwarmServiceBroken
        expr: swarmctl_health_fault{level="critical"} == 1
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.swarm }} has a fault: {{ $labels.kind }} {{ $labels.name }} {{ $labels.nodes }}"
          description: "Run `swarmctl health` for the cause and the cure."
      - alert: SwarmServiceDegraded
        expr: swarmctl_health_fault{level="warning"} == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.swarm }} has a warning: {{ $labels.kind }} {{ $labels.name }} {{ $labels.nodes }}"
          description: "Run `swarmctl health` for the cause and the cure."
      - alert: SwarmHealthUnknown
        expr: swarmctl_health_status == 3 or on(swarm) swarmctl_health_not_checked == 1 or on(swarm) time() - swarmctl_health_last_check_timestamp_seconds > 900
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "The health check of {{ $labels.swarm }} cannot see everything, or has stopped"
          description: "Run `swarmctl health`."
