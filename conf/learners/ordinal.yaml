automatic: true
boosted: true
when: {ordered: true}
transformers: [encode]
defaults:
  learning_rate: 0.06
  num_leaves: 16
  min_data_in_leaf: 10
  feature_fraction: 0.6
  bagging_fraction: 0.85
  lambda_l2: 3.0
space:
  learning_rate: {low: 0.02, high: 0.15, log: true}
  num_leaves: {low: 3, high: 127, log: true}
  min_data_in_leaf: {low: 2, high: 100, log: true}
  feature_fraction: {low: 0.2, high: 1.0}
starts:
  - {rank: 3.2, cost: 0.7}
