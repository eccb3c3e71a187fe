automatic: true
random: false
growth: 1
views: [standardize]
defaults: {penalty: 0.2}
space:
  penalty: {low: 0.001, high: 10.0, log: true}
starts:
  - {rank: 1, cost: 0.3}
