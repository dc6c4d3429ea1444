version: 1
rules:
  - {id: finds-the-page, metric: right_page, max_failures: 0}
  - {id: knows-the-fact, metric: right_fact, min: 0.5}
