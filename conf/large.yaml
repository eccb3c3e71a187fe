# What is tried on a table that is large for its budget, unless the recipe says otherwise.
# Other learners and most transformers copy the table or are too slow for it. `num_leaves` holds for
# 100,000 rows, and grows with the rows of each fit.
learners: [lightgbm, goss, linear]
configs:
  lightgbm:
    defaults:
      learning_rate: 0.2
      num_leaves: 40
      min_data_in_leaf: 40
      feature_fraction: 1.0
      bagging_fraction: 1.0
      lambda_l2: 10.0
      min_data_per_group: 100
      patience: 20
    starts:
      - {rank: 0, transformers: [encode], params: {feature_fraction_bynode: 0.5}, when: {max_features: 30}}
      - {rank: 1, transformers: [encode], when: {max_features: 30}}
      - {rank: 0.5, transformers: [encode], params: {feature_fraction: 0.5}}
      - {rank: 1, params: {objective: l1}, transformers: [encode], when: {metric: mae}}
      - {rank: 2, transformers: [encode], params: {num_leaves: 12, feature_fraction_bynode: 0.5}}
      - {rank: 3, params: {cat_smooth: 50.0}, when: {min_categories: 1}}
      - {rank: 4, transformers: [encode], params: {num_leaves: 120, feature_fraction: 0.8}}
      - {rank: 5, transformers: [encode], params: {extra_trees: true}}
      - {rank: 6, transformers: [encode], params: {feature_fraction: 0.15}, when: {min_features: 31}}
      - {rank: 7, transformers: [pairs], params: {feature_fraction: 0.4}, when: {min_categories: 2, max_cells: 20000000}}
  goss:
    defaults: {learning_rate: 0.2, num_leaves: 40, patience: 20}
    starts: [{rank: 8}]
  linear:
    when: {max_cells: 50000000}
    starts: [{rank: 1.5}]
