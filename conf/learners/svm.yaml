random: false
growth: 1.5
when: {max_rows: 200000, max_features: 1000, max_classes: 12}
transformers: [standardize]
# `gamma` is a multiple of one over the features' summed variance.
defaults: {cost: 1.0, gamma: 1.0}
space:
  cost: {low: 0.1, high: 100.0, log: true}
  gamma: {low: 0.03, high: 10.0, log: true}
starts:
  - {rank: 6, cost: 2}
