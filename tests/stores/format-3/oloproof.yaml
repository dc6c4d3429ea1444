project: sample
dataset: cases.jsonl
conversation: {}
system:
  name: parrot
  command: [sh, -c, 'if grep -q second; then sleep 60; fi; echo Heard']
evaluators:
  - {type: exact_match, criterion: heard}
