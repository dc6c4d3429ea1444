version: 1
rules:
  - {id: better, metric: right_number, kind: superiority}
