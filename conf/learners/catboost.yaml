automatic: true
boosted: true
transformers: [encode]
defaults:
  learning_rate: 0.08
  depth: 6
  l2_leaf_reg: 3.0
  random_strength: 1.0
  border_count: 128
  leaf_estimation_iterations: 1
  bootstrap_type: "No"
space:
  learning_rate: {low: 0.03, high: 0.2, log: true}
  depth: {low: 3, high: 8}
  l2_leaf_reg: {low: 0.5, high: 20.0, log: true}
  random_strength: {low: 0.1, high: 5.0, log: true}
starts:
  - {rank: 4, cost: 6, params: {learning_rate: 0.1, depth: 5}, when: {max_features: 60}}
  - {rank: 4, cost: 6, params: {learning_rate: 0.1, depth: 4, border_count: 32, rsm: 0.3}, when: {min_features: 61}}
  - rank: 3.8
    cost: 6
    transformers: [pairs]
    params: {learning_rate: 0.1, depth: 5, border_count: 64}
    when: {min_rows: 3000, min_categories: 2}
