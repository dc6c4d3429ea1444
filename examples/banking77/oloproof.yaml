version: 1
project: banking77
dataset: {path: data/test.csv, input: text, expected: {label: category}}
system:
  name: banking77-intents
  version: "1"
  component: system.wasm
  source: system/
  files: [data/train.csv]
  # The classifier learns when an instance gets its first case.
  reuse_instances: true
evaluators:
  - {type: exact_match, criterion: exact_intent, field: label}
concurrency: {system: 2}
