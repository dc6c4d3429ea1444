version: 1
rules:
  - {id: intent-floor, metric: exact_intent, min: 0.85, max_missing_fraction: 0}
