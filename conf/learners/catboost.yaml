automatic: true
boosted: true
views: [encode]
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
  - {rank: 3, cost: 5}
