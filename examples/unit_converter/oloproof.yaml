version: 1
project: unit-converter
dataset: {path: cases.csv, input: question, expected: answer, metadata: [kind]}
system:
  name: unit-converter
  version: "1"
  component: system.wasm
  source: system/
  files: [units.txt]
  config: {decimals: 2}
evaluators:
  - {type: exact_match, criterion: right_answer}
