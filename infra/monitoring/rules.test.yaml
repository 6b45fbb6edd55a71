# promtool test rules rules.test.yaml
rule_files: [rules.yaml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - { series: 'fleetmend_build_info{version="1"}', values: 1x9 stale }
    alert_rule_test:
      - { alertname: FleetmendDown, eval_time: 9m, exp_alerts: [] }
      - alertname: FleetmendDown
        eval_time: 16m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: "Prometheus cannot scrape fleetmend's back end."
              description: "Check that it runs, and that the scrape's token has not expired. While it is down, nothing is repaired and no sink is told."
  - interval: 1m
    input_series:
      - { series: 'fleetmend_incidents_by_repair{repair="rbac",state="failed"}', values: 0x4 1x10 }
      - { series: 'fleetmend_incidents_by_repair{repair="token",state="repaired"}', values: 3x15 }
    alert_rule_test:
      - { alertname: FleetmendRepairFailed, eval_time: 4m, exp_alerts: [] }
      - alertname: FleetmendRepairFailed
        eval_time: 7m
        exp_alerts:
          - exp_labels: { severity: critical, repair: rbac }
            exp_annotations:
              summary: "A rbac repair has failed."
              description: 'Run "fleetmend incident list --state failed".'
  - interval: 1m
    input_series:
      - { series: 'fleetmend_incidents_by_repair{repair="rbac",state="needs-human"}', values: 1x40 }
    alert_rule_test:
      - { alertname: FleetmendNeedsPerson, eval_time: 29m, exp_alerts: [] }
      - alertname: FleetmendNeedsPerson
        eval_time: 31m
        exp_alerts:
          - exp_labels: { severity: warning, repair: rbac }
            exp_annotations:
              summary: "A rbac incident needs a person."
              description: 'Run "fleetmend incident list --state needs-human".'
  - interval: 1m
    input_series:
      - { series: 'fleetmend_incidents{state="awaiting-approval"}', values: 2x250 }
    alert_rule_test:
      - { alertname: FleetmendApprovalWaiting, eval_time: 239m, exp_alerts: [] }
      - alertname: FleetmendApprovalWaiting
        eval_time: 241m
        exp_alerts:
          - exp_labels: { severity: info }
            exp_annotations:
              summary: "Repairs have been waiting for approval for four hours."
              description: 'Run "fleetmend incident list --state awaiting-approval".'
  - interval: 1m
    input_series:
      - { series: 'fleetmend_clusters{health="ok"}', values: 90x20 }
      - { series: 'fleetmend_clusters{health="unheard"}', values: 1x20 }
      - { series: 'fleetmend_clusters{health="silent"}', values: 2x20 }
    alert_rule_test:
      - { alertname: FleetmendClustersUnwell, eval_time: 9m, exp_alerts: [] }
      - alertname: FleetmendClustersUnwell
        eval_time: 11m
        exp_alerts:
          - exp_labels: { severity: warning, health: silent }
            exp_annotations:
              summary: "Some clusters are silent."
              description: 'Faults there may go unseen or unrepaired. Run "fleetmend cluster list".'
  - interval: 1m
    input_series:
      - { series: "fleetmend_overdue_seconds", values: 0+60x20 }
    alert_rule_test:
      - { alertname: FleetmendWorkOverdue, eval_time: 10m, exp_alerts: [] }
      - alertname: FleetmendWorkOverdue
        eval_time: 12m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: "fleetmend's work is more than five minutes late."
              description: "Look at the back end's log. On AWS, look at its queues and the dead-letter queue."
  - interval: 1m
    input_series:
      - { series: 'fleetmend_deliveries_pending{sink="dead"}', values: 5x30 }
      - { series: 'fleetmend_deliveries_total{sink="dead",outcome="delivered"}', values: 7x30 }
      - { series: 'fleetmend_deliveries_pending{sink="busy"}', values: 5x30 }
      - { series: 'fleetmend_deliveries_total{sink="busy",outcome="delivered"}', values: 7+9x30 }
    alert_rule_test:
      - { alertname: FleetmendSinkBehind, eval_time: 9m, exp_alerts: [] }
      - alertname: FleetmendSinkBehind
        eval_time: 12m
        exp_alerts:
          - exp_labels: { severity: warning, sink: dead }
            exp_annotations:
              summary: "The sink dead has messages waiting, and takes none."
              description: 'Run "fleetmend sink list" for the cause.'
  - interval: 1m
    input_series:
      - { series: 'fleetmend_deliveries_total{type="slack",outcome="failed"}', values: 0+1x90 }
      - { series: 'fleetmend_deliveries_total{type="slack",outcome="delivered"}', values: 0 1x90 }
    alert_rule_test:
      - { alertname: FleetmendSlackFailing, eval_time: 50m, exp_alerts: [] }
      - alertname: FleetmendSlackFailing
        eval_time: 75m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: "Slack takes no messages from fleetmend."
              description: 'Run "fleetmend slack test" for the cause.'
  - interval: 1m
    input_series:
      - { series: 'fleetmend_deliveries_total{sink="audit",outcome="dropped"}', values: 3x9 4x5 }
    alert_rule_test:
      - { alertname: FleetmendMessagesDropped, eval_time: 9m, exp_alerts: [] }
      - alertname: FleetmendMessagesDropped
        eval_time: 11m
        exp_alerts:
          - exp_labels: { severity: warning, sink: audit }
            exp_annotations:
              summary: "Messages for the sink audit were given up."
              description: 'The audit trail still has every decision and write. Run "fleetmend sink list".'
  - interval: 1m
    input_series:
      - { series: "fleetmend_paused", values: 1x250 }
    alert_rule_test:
      - { alertname: FleetmendPaused, eval_time: 239m, exp_alerts: [] }
      - alertname: FleetmendPaused
        eval_time: 241m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: "Repairs have been paused in the whole fleet for four hours."
              description: 'If that is no longer meant, run "fleetmend resume".'
  - interval: 1m
    input_series:
      - { series: 'fleetmend_patches{age="30-90d"}', values: 4x90 }
      - { series: 'fleetmend_patches{age="90d+"}', values: 0x9 1x80 }
    alert_rule_test:
      - { alertname: FleetmendPatchesOld, eval_time: 65m, exp_alerts: [] }
      - alertname: FleetmendPatchesOld
        eval_time: 75m
        exp_alerts:
          - exp_labels: { severity: info }
            exp_annotations:
              summary: "Some patches have been in place for over 90 days."
              description: 'Run "fleetmend patch list", and apply their lasting fixes.'
  - interval: 1m
    input_series:
      - { series: 'fleetmend_agent_ready{instance="a"}', values: 0x20 }
      - { series: 'fleetmend_agent_ready{instance="b"}', values: 0x4 1x15 }
    alert_rule_test:
      - { alertname: FleetmendAgentNotReady, eval_time: 9m, exp_alerts: [] }
      - alertname: FleetmendAgentNotReady
        eval_time: 11m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations:
              summary: "The agent a cannot take work."
              description: "Its log and its /readyz say why."
  - interval: 1m
    input_series:
      - { series: 'fleetmend_source_up{source="events"}', values: 1x20 }
      - { series: 'fleetmend_source_up{source="secrets"}', values: 0x20 }
    alert_rule_test:
      - { alertname: FleetmendSourceBlind, eval_time: 14m, exp_alerts: [] }
      - alertname: FleetmendSourceBlind
        eval_time: 16m
        exp_alerts:
          - exp_labels: { severity: warning, source: secrets }
            exp_annotations:
              summary: "A forwarder cannot read all of secrets."
              description: "Its /readyz says why."
