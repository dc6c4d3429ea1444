version: 1
rules:
  - {id: right-date-floor, metric: right_date, min: 0.70}
