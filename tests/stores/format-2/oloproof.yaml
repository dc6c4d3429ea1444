project: sample
dataset: cases.jsonl
models: {writer: {provider: openai_compatible, base_url: "http://models.test/v1", model: small}}
system: {name: greeter, version: "2", model: writer, prompt: "Greet {{input}}"}
evaluators: [{type: rubric_judge, criterion: kind, model: writer, rubric_text: Be kind}]
