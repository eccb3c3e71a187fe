automatic: true
boosted: true
defaults:
  learning_rate: 0.05
  num_leaves: 31
  min_data_in_leaf: 10
  feature_fraction: 0.6
  bagging_fraction: 0.85
  lambda_l2: 1.0
  extra_trees: false
  cat_smooth: 20.0
  min_data_per_group: 20
space:
  learning_rate: {low: 0.015, high: 0.15, log: true}
  num_leaves: {low: 3, high: 255, log: true}
  min_data_in_leaf: {low: 2, high: 100, log: true}
  feature_fraction: {low: 0.1, high: 1.0}
  bagging_fraction: {low: 0.5, high: 1.0}
  lambda_l2: {low: 0.01, high: 50.0, log: true}
  extra_trees: [false, true]
starts:
  - {rank: 0, views: [encode], params: {num_leaves: 8, learning_rate: 0.07, feature_fraction: 0.4}, when: {max_rows: 1499}}
  - {rank: 0, views: [encode], params: {learning_rate: 0.08}, when: {min_rows: 1500}}
  - {rank: 5, cost: 2, params: {extra_trees: true, min_data_in_leaf: 3, feature_fraction: 0.8}}
