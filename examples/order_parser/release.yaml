version: 1
rules:
  - {id: right-order-floor, metric: right_order, min: 0.75}
