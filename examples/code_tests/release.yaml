version: 1
rules:
  - {id: tests-pass-floor, metric: tests_pass, min: 0.15}
