automatic: true
growth: 1.1
transformers: [encode]
defaults: {trees: 100, min_samples_leaf: 1, max_features: 0.35}
space:
  min_samples_leaf: {low: 1, high: 30, log: true}
  max_features: {low: 0.05, high: 1.0}
starts:
  - {rank: 9, cost: 4, params: {trees: 60, min_samples_leaf: 3}, when: {max_features: 60}}
  - {rank: 4.5, cost: 2, params: {trees: 80, min_samples_leaf: 4, max_features: 0.06}, when: {min_features: 61}}
