---
# Example rules for the metrics of a nightly preflight.yml.
groups:
  - name: vks-remediation
    rules:
      - alert: VksScanIsMissing
        expr: time() - vks_run_timestamp_seconds > 26 * 3600 or absent(vks_run_timestamp_seconds)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: No scan of the Supervisors has finished for more than a day.
      - alert: VksSupervisorNotRead
        expr: vks_supervisor_read == 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.supervisor }} could not be read, so nothing is known of its clusters."
      - alert: VksCheckUnknown
        expr: sum by (supervisor) (vks_check_unknown) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} checks could not be made on {{ $labels.supervisor }}."
      - alert: VksClusterStuck
        expr: vks_cluster_stuck_seconds > 3600
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.cluster }} on {{ $labels.supervisor }} had not moved for {{ $value | humanizeDuration }}."
      - alert: VksUpgradeBlocker
        expr: vks_findings{severity="blocker"} > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.check }} has {{ $value }} blockers on {{ $labels.supervisor }}."
      - alert: VksCampaignHalted
        expr: vks_campaign_state{state="halted"} == 1
        labels: {severity: critical}
        annotations:
          summary: The campaign {{ $labels.campaign }} is halted until someone resumes it.
