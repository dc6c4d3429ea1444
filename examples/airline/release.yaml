version: 1
rules:
  - {id: reward-floor, metric: reward, min: 0.25}
