project: sample
dataset: cases.jsonl
system: {name: new, recorded: {output: new, artifacts: {citations/v1: cited}}}
evaluators: [{type: exact_match, criterion: right}]
slices: [metadata.kind]
