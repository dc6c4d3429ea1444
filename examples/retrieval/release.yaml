version: 1
rules:
  - {id: ranks-well, metric: ndcg_at_10, min: 0.5}
