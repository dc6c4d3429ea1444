version: 1
rules:
  - {id: right-outcome-floor, metric: right_outcome, min: 0.6}
