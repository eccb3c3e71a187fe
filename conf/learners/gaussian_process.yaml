automatic: true
growth: 1.3
when: {max_rows: 100000, max_classes: 20}
views: [standardize]
defaults: {kernel: both, rotate: false, steps: 40, prior: 0.5, region_rows: 2500}
space:
  kernel: [smooth, rough, both]
  rotate: [false, true]
  steps: {low: 10, high: 80, log: true}
starts:
  - {rank: 2.5, cost: 3, when: {max_features: 60}}
  - {rank: 2.5, cost: 3, views: [encode, screen], when: {min_features: 61}}
