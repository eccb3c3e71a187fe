boosted: true
when: {max_cells: 3000000, max_classes: 20}
# The library takes no missing values.
transformers: [standardize]
defaults: {max_rounds: 1000, learning_rate: 0.1, max_depth: 3, min_samples_leaf: 5, subsample: 0.8, max_features: 0.5}
space:
  learning_rate: {low: 0.03, high: 0.2, log: true}
  max_depth: {low: 2, high: 7}
  min_samples_leaf: {low: 1, high: 50, log: true}
  max_features: {low: 0.1, high: 1.0}
starts:
  - {rank: 6, cost: 3}
