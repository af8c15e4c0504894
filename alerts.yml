# Prometheus alert rules for truthserum. Name this file under `rule_files` in prometheus.yml.
# The thresholds are starting points. A rule about a share waits for 100 decisions, so that a few cannot fire it.
groups:
  - name: truthserum
    rules:
      - alert: TruthserumRequestsFail
        expr: |
          sum by (job, code) (increase(truthserum_errors_total{
            code=~"store_unavailable|not_ready|overloaded|timed_out|jury_unavailable|internal_error"}[2m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Requests keep failing with {{ $labels.code }}."

      - alert: TruthserumBundleBroken
        expr: max by (job, model) (truthserum_bundle_broken) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The version of {{ $labels.model }} to serve cannot be loaded. GET /models says why."

      - alert: TruthserumInputsShifted
        expr: |
          sum by (job, model, column) (increase(truthserum_drift_shifts_total[1h]))
            / ignoring (column) group_left ()
          sum by (job, model) (increase(truthserum_drift_checks_total[1h])) > 0.25
        labels: {severity: warning}
        annotations:
          summary: "The column {{ $labels.column }} is spread otherwise than when {{ $labels.model }} was trained."

      - alert: TruthserumUnfamiliarValues
        expr: |
          sum by (job, model, column, code) (increase(truthserum_row_warnings_total{code!="missing"}[1h]))
            / ignoring (column, code) group_left ()
          (sum by (job, model) (increase(truthserum_labels_total[1h])) >= 100) > 0.2
        labels: {severity: warning}
        annotations:
          summary: "Over a fifth of the rows sent to {{ $labels.model }} are {{ $labels.code }} in {{ $labels.column }}."

      - alert: TruthserumReferralsRose
        expr: |
          sum by (job, model) (increase(truthserum_referrals_total[1h]))
            / (sum by (job, model) (increase(truthserum_labels_total[1h])) >= 100)
          -
          sum by (job, model) (increase(truthserum_referrals_total[7d] offset 1h))
            / (sum by (job, model) (increase(truthserum_labels_total[7d] offset 1h)) >= 100) > 0.2
        labels: {severity: warning}
        annotations:
          summary: "The share that {{ $labels.model }} refers is over 20 points above the past week's."

      - alert: TruthserumLabelsShifted
        expr: |
          sum by (job, model, label) (increase(truthserum_labels_total[1h]))
            / ignoring (label) group_left ()
          (sum by (job, model) (increase(truthserum_labels_total[1h])) >= 100)
          -
          sum by (job, model, label) (increase(truthserum_labels_total[7d] offset 1h))
            / ignoring (label) group_left ()
          (sum by (job, model) (increase(truthserum_labels_total[7d] offset 1h)) >= 100) > 0.2
        labels: {severity: warning}
        annotations:
          summary: "The share of {{ $labels.label }} from {{ $labels.model }} is over 20 points above the past week's."
