automatic: true
growth: 1.1
views: [encode]
defaults: {trees: 100, min_samples_leaf: 1, max_features: 0.5}
space:
  min_samples_leaf: {low: 1, high: 30, log: true}
  max_features: {low: 0.05, high: 1.0}
starts:
  - {rank: 2, cost: 2}
