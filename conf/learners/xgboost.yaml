automatic: true
boosted: true
transformers: [encode]
defaults:
  learning_rate: 0.06
  max_depth: 6
  min_child_weight: 1.0
  subsample: 0.8
  colsample_bynode: 0.5
  reg_lambda: 1.0
space:
  learning_rate: {low: 0.015, high: 0.15, log: true}
  max_depth: {low: 2, high: 8}
  min_child_weight: {low: 0.1, high: 30.0, log: true}
  subsample: {low: 0.5, high: 1.0}
  colsample_bynode: {low: 0.1, high: 1.0}
  reg_lambda: {low: 0.01, high: 50.0, log: true}
starts:
  - {rank: 2.8, cost: 1.5, params: {learning_rate: 0.08}}
  - rank: 4
    cost: 2
    transformers: [pairs]
    params: {colsample_bynode: 0.15, max_depth: 4}
    when: {min_rows: 3000, min_categories: 2}
