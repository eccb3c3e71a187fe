boosted: true
transformers: [encode]
defaults:
  learning_rate: 0.08
  num_leaves: 31
  min_data_in_leaf: 20
  feature_fraction: 0.8
  lambda_l2: 10.0
  top_rate: 0.2
  other_rate: 0.2
space:
  learning_rate: {low: 0.03, high: 0.2, log: true}
  num_leaves: {low: 4, high: 200, log: true}
  min_data_in_leaf: {low: 5, high: 100, log: true}
  top_rate: {low: 0.05, high: 0.4}
  other_rate: {low: 0.05, high: 0.4}
