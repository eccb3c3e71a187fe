automatic: true
boosted: true
defaults:
  learning_rate: 0.06
  num_leaves: 31
  min_data_in_leaf: 10
  feature_fraction: 0.6
  bagging_fraction: 0.85
  lambda_l2: 1.0
  extra_trees: false
  cat_smooth: 20.0
  min_data_per_group: 10
space:
  learning_rate: {low: 0.02, high: 0.15, log: true}
  num_leaves: {low: 3, high: 200, log: true}
  min_data_in_leaf: {low: 2, high: 100, log: true}
  feature_fraction: {low: 0.1, high: 1.0}
  bagging_fraction: {low: 0.5, high: 1.0}
  lambda_l2: {low: 0.01, high: 50.0, log: true}
  extra_trees: [false, true]
starts:
  - rank: 0
    transformers: [encode]
    params: {num_leaves: 6, learning_rate: 0.08, feature_fraction: 0.4}
    when: {max_rows: 1499}
  - rank: 0
    transformers: [encode]
    params: {learning_rate: 0.07}
    when: {min_rows: 1500, max_rows: 9999}
  - rank: 0
    transformers: [encode]
    params: {learning_rate: 0.12, num_leaves: 40}
    when: {min_rows: 10000}
  - rank: 1
    transformers: [encode]
    params: {objective: l1, learning_rate: 0.08, num_leaves: 20}
    when: {metric: mae}
  - rank: 1.4
    cost: 2
    transformers: [pairs]
    params: {num_leaves: 16, feature_fraction: 0.3}
    when: {min_rows: 3000, min_categories: 2}
  - rank: 3.2
    transformers: [screen, encode]
    params: {num_leaves: 8, learning_rate: 0.07}
    when: {min_features: 4}
  - rank: 5.1
    cost: 10
    transformers: [encode]
    params: {num_leaves: 8, feature_fraction: 0.1, max_bin: 15, learning_rate: 0.1}
    when: {min_features: 1001}
  - rank: 3.5
    cost: 2
    transformers: [encode, neighbours]
    params: {num_leaves: 20, feature_fraction: 0.4}
    when: {min_rows: 300, max_rows: 60000, min_numbers: 2}
  - rank: 5
    cost: 2.5
    transformers: [encode, interactions]
    params: {feature_fraction: 0.3}
    when: {min_numbers: 2}
  - rank: 5.2
    cost: 2
    params: {extra_trees: true, num_leaves: 12, feature_fraction: 0.3, min_data_in_leaf: 5, lambda_l2: 10.0}
    when: {max_rows: 4999}
  - rank: 6
    cost: 2
    transformers: [pairs]
    params: {num_leaves: 16, feature_fraction: 0.3}
    when: {min_rows: 1500, max_categories: 1}
  - rank: 7
    cost: 3
    transformers: [encode]
    params: {extra_trees: true, min_data_in_leaf: 3, feature_fraction: 0.8, learning_rate: 0.08}
    when: {max_rows: 4999}
  - rank: 7
    cost: 3
    params: {num_leaves: 127, min_data_in_leaf: 40, feature_fraction: 0.5, cat_smooth: 50.0, min_data_per_group: 100}
    when: {min_rows: 20000}
  - rank: 8
    cost: 4
    transformers: [interactions, neighbours, pairs]
    params: {num_leaves: 16, feature_fraction: 0.25}
    when: {min_rows: 1500, max_rows: 60000, min_numbers: 2}
  - rank: 4.6
    cost: 1.5
    transformers: [trend, encode]
    params: {num_leaves: 8, feature_fraction: 0.5}
    when: {min_features: 3, max_features: 500}
  - rank: 2.2
    cost: 0.4
    transformers: [recent, encode]
    params: {num_leaves: 12}
    when: {timed: true}
  - {rank: 2, cost: 0.5, transformers: [stepwise, encode], params: {num_leaves: 6}, when: {traces: true}}
  - {rank: 2.8, transformers: [plain, encode], params: {num_leaves: 12}, when: {traces: true}}
