version: 1
rules:
  - {id: always-url-safe, metric: url_safe, max_failures: 0}
  - {id: always-right-shape, metric: right_shape, max_failures: 0}
  - {id: keeps-topic-floor, metric: keeps_topic, min: 0.6}
