random: false
growth: 2.2
when: {max_rows: 6000, max_cells: 1000000, max_classes: 12}
views: [standardize]
# `gamma` is a multiple of one over the features' summed variance.
defaults: {cost: 1.0, gamma: 1.0}
space:
  cost: {low: 0.1, high: 100.0, log: true}
  gamma: {low: 0.03, high: 10.0, log: true}
starts:
  - {rank: 6, cost: 2}
