automatic: true
boosted: true
when: {late: true, max_rows: 2000000}
transformers: [encode, measurements]
defaults:
  learning_rate: 0.08
  num_leaves: 8
  min_data_in_leaf: 15
  feature_fraction: 0.5
  bagging_fraction: 0.85
  lambda_l2: 5.0
  extra_trees: true
space:
  learning_rate: {low: 0.03, high: 0.15, log: true}
  num_leaves: {low: 3, high: 127, log: true}
  min_data_in_leaf: {low: 2, high: 100, log: true}
  feature_fraction: {low: 0.2, high: 1.0}
  extra_trees: [true, false]
# On few rows the target alone cannot tell which settings matter, so nothing is screened.
starts:
  - {rank: 1.6, cost: 3, transformers: [screen], when: {min_rows: 1500}}
  - {rank: 1.6, cost: 3, params: {min_data_in_leaf: 5}, when: {max_rows: 1499}}
  - {rank: 6, cost: 4, params: {num_leaves: 31}, when: {min_rows: 1500}}
