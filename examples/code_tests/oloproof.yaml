version: 1
project: code-tests
dataset:
  path: tasks.jsonl
  id: task_id
  input: {task_id: task_id, prompt: prompt}
  expected: {test: test, entry_point: entry_point}
system:
  name: recorded-model
  callable: app:answer
  files: [samples.jsonl]
evaluators:
  - type: custom
    criterion: tests_pass
    callable: judge:tests_pass
    on_crash: fail
    timeout_s: 5
    memory_mb: 256
concurrency: {judge: 2}
