automatic: true
growth: 1.1
transformers: [encode]
defaults: {trees: 60, min_samples_leaf: 1, max_features: 0.5}
space:
  min_samples_leaf: {low: 1, high: 30, log: true}
  max_features: {low: 0.05, high: 1.0}
starts:
  - {rank: 2.5, cost: 2.5, when: {max_features: 60}}
  - {rank: 5.5, cost: 1.5, params: {trees: 80, min_samples_leaf: 4, max_features: 0.2}, when: {min_features: 15}}
  - rank: 2.1
    cost: 3
    transformers: [screen, measurements]
    params: {min_samples_leaf: 15, max_features: 0.4, trees: 50}
    when: {late: true, min_rows: 1500}
