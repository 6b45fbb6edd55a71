# Prometheus alert rules. For the Prometheus Operator, put "groups" under the spec of a PrometheusRule.
# FleetmendDown is for the Prometheus that scrapes the back end. Leave it out of any other.
groups:
  - name: fleetmend
    rules:
      - alert: FleetmendDown
        expr: absent(fleetmend_build_info)
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "Prometheus cannot scrape fleetmend's back end."
          description: "Check that it runs, and that the scrape's token has not expired. While it is down, nothing is repaired and no sink is told."
      - alert: FleetmendRepairFailed
        expr: max by (repair) (fleetmend_incidents_by_repair{state="failed"}) > 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "A {{ $labels.repair }} repair has failed."
          description: 'Run "fleetmend incident list --state failed".'
      - alert: FleetmendNeedsPerson
        expr: max by (repair) (fleetmend_incidents_by_repair{state="needs-human"}) > 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "A {{ $labels.repair }} incident needs a person."
          description: 'Run "fleetmend incident list --state needs-human".'
      - alert: FleetmendApprovalWaiting
        expr: max(fleetmend_incidents{state="awaiting-approval"}) > 0
        for: 4h
        labels: { severity: info }
        annotations:
          summary: "Repairs have been waiting for approval for four hours."
          description: 'Run "fleetmend incident list --state awaiting-approval".'
      - alert: FleetmendClustersUnwell
        expr: max by (health) (fleetmend_clusters{health!~"ok|unheard"}) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Some clusters are {{ $labels.health }}."
          description: 'Faults there may go unseen or unrepaired. Run "fleetmend cluster list".'
      - alert: FleetmendWorkOverdue
        expr: max(fleetmend_overdue_seconds) > 300
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "fleetmend's work is more than five minutes late."
          description: "Look at the back end's log. On AWS, look at its queues and the dead-letter queue."
      - alert: FleetmendSinkBehind
        expr: >-
          max by (sink) (fleetmend_deliveries_pending) > 0
          and max by (sink) (increase(fleetmend_deliveries_total{outcome="delivered"}[10m])) == 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "The sink {{ $labels.sink }} has messages waiting, and takes none."
          description: 'Run "fleetmend sink list" for the cause.'
      - alert: FleetmendSlackFailing
        expr: >-
          sum(increase(fleetmend_deliveries_total{type="slack", outcome="failed"}[1h])) > 0
          and sum(increase(fleetmend_deliveries_total{type="slack", outcome="delivered"}[1h])) == 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Slack takes no messages from fleetmend."
          description: 'Run "fleetmend slack test" for the cause.'
      - alert: FleetmendMessagesDropped
        expr: max by (sink) (increase(fleetmend_deliveries_total{outcome="dropped"}[1h])) > 0
        labels: { severity: warning }
        annotations:
          summary: "Messages for the sink {{ $labels.sink }} were given up."
          description: 'The audit trail still has every decision and write. Run "fleetmend sink list".'
      - alert: FleetmendPaused
        expr: max(fleetmend_paused) == 1
        for: 4h
        labels: { severity: warning }
        annotations:
          summary: "Repairs have been paused in the whole fleet for four hours."
          description: 'If that is no longer meant, run "fleetmend resume".'
      - alert: FleetmendPatchesOld
        expr: max(fleetmend_patches{age="90d+"}) > 0
        for: 1h
        labels: { severity: info }
        annotations:
          summary: "Some patches have been in place for over 90 days."
          description: 'Run "fleetmend patch list", and apply their lasting fixes.'
      - alert: FleetmendAgentNotReady
        expr: fleetmend_agent_ready == 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "The agent {{ $labels.instance }} cannot take work."
          description: "Its log and its /readyz say why."
      - alert: FleetmendSourceBlind
        expr: fleetmend_source_up == 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "A forwarder cannot read all of {{ $labels.source }}."
          description: "Its /readyz says why."
