version: 1
rules:
  - {id: exact-label-floor, metric: exact_label, min: 0.75}
  - {id: always-quotes-order, metric: quotes_order, max_failures: 0}
