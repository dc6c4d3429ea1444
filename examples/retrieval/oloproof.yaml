version: 1
project: retrieval
dataset: {path: queries.csv, id: id, input: claim, expected: {relevant: cited_doc_ids}}
system:
  name: word-overlap
  callable: search:answer
  files: [corpus.csv]
  config: {columns: [title, abstract]}
  reuse_instances: true
evaluators:
  - {type: hit_rate, k: 1}
  - {type: hit_rate, k: 10}
  - {type: recall, k: 10}
  - {type: mrr}
  - {type: ndcg}
