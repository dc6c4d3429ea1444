version: 1
project: code-tests
dataset:
  path: tasks.jsonl
  id: task_id
  input: {task_id: task_id, prompt: prompt}
  expected: {test: test, entry_point: entry_point, setup: prompt}
system:
  name: recorded-model
  callable: app:answer
  files: [samples.jsonl]
evaluators:
  - {type: python_tests, criterion: tests_pass, timeout_s: 5, memory_mb: 256}
