version: 1
project: http-service
dataset: cases.jsonl
system:
  name: slug-service
  http:
    url: http://127.0.0.1:8731/slug
    body: {title: "{{input}}", max_length: 40}
    output_path: result
evaluators:
  - {type: regex, criterion: url_safe, field: slug, pattern: '^(?!.*--)[a-z0-9-]+$'}
  - {type: contains, criterion: keeps_topic, field: slug, expected_field: topic}
  - type: json_schema
    criterion: right_shape
    schema: {type: object, required: [slug], properties: {slug: {type: string, maxLength: 40}}}
