version: 1
project: ticket-router
dataset: cases.jsonl
system:
  name: ticket-router
  callable: app:answer
  files: [keywords.json]
evaluators:
  - {type: exact_match, criterion: exact_label, field: label}
  - {type: custom, criterion: quotes_order, callable: "judge:quotes_order"}
