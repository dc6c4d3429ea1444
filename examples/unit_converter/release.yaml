version: 1
rules:
  - {id: right-answer-floor, metric: right_answer, min: 0.80}
