project: sample
dataset: cases.jsonl
system: {name: saved, recorded: {output: answer}}
evaluators: [{type: exact_match, criterion: right}]
