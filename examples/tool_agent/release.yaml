version: 1
rules:
  - {id: right-total-floor, metric: right_total, min: 0.7}
