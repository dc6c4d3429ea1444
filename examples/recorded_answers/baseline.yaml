version: 1
project: recorded-answers
dataset: {path: answers.jsonl, input: question, expected: ground_truth}
system:
  name: old-model
  recorded: {output: old.solution}
evaluators:
  - type: numeric_match
    criterion: right_number
    extract: '(?:^|\n)A: (.*)$'
    expected_extract: '(?:^|\n)A: (.*)$'
