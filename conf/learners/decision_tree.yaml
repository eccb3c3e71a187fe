random: false
growth: 1.1
when: {max_cells: 5000000}
transformers: [encode]
defaults: {max_depth: 8, min_samples_leaf: 10}
space:
  max_depth: {low: 2, high: 16}
  min_samples_leaf: {low: 1, high: 100, log: true}
starts:
  - {rank: 1.5, cost: 0.3}
