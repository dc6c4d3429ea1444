version: 1
rules:
  - {id: reads-back-floor, metric: reads_back, min: 0.85}
