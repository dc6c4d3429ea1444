version: 1
project: date-reader
dataset: {path: cases.csv, input: text, expected: date}
system:
  name: date-reader
  component: system.wasm
  source: system
  files: [layouts.txt]
evaluators:
  - {type: exact_match, criterion: right_date}
