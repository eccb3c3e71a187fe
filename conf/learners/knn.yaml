random: false
growth: 1
when: {max_rows: 200000, max_features: 1000}
transformers: [standardize]
defaults: {neighbours: 15, by_distance: true}
space:
  neighbours: {low: 2, high: 100, log: true}
  by_distance: [true, false]
starts:
  - {rank: 6, cost: 1}
