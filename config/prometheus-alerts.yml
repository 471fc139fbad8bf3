groups:
  - name: sorter
    rules:
      - alert: SorterDown
        expr: up{job=~"sorter.*"} == 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} does not answer"}

      - alert: SorterStopped
        expr: sorter_state{state="stopped"} == 1
        for: 30s
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} is stopped by a fault; its page has the remedy"}

      - alert: SorterWaiting
        expr: sorter_state{state=~"waiting|paused|cleaning|calibrating"} == 1
        for: 30m
        labels: {severity: info}
        annotations: {summary: "{{ $labels.instance }} has been {{ $labels.state }} for half an hour"}

      - alert: SorterWarning
        expr: sorter_fault{kind="warning"} == 1
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} warns of {{ $labels.fault }}"}

      - alert: SorterLosingGoodItems
        expr: >
          sum by (instance) (rate(sorter_items_total{outcome=~"late|crowded"}[10m]))
          / sum by (instance) (rate(sorter_items_total[10m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} rejects over a tenth as late or crowded; slow its feed"}
