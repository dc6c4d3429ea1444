version: 1
project: airline
dataset: data/cases.jsonl
system:
  name: recorded-gpt-4o
  callable: recorded_agent:answer
  files: [data/agent_steps.json]
conversation:
  user: {callable: "recorded_user:say", files: [data/user_messages.json]}
environment:
  callable: airline:Airline
  files: [data/flights.json, data/reservations.json, data/users.json]
  max_steps: 30
replicates: 4
evaluators:
  - {type: state_match, criterion: right_state}
  - {type: custom, criterion: told_the_user, callable: "judge:told"}
metrics:
  - {id: reward, type: every_criterion, criteria: [right_state, told_the_user]}
  - {id: pass_2, type: every_replicate, criterion: reward, k: 2}
  - {id: pass_3, type: every_replicate, criterion: reward, k: 3}
  - {id: pass_4, type: every_replicate, criterion: reward}
