automatic: true
growth: 1
transformers: [standardize]
defaults: {width: 96, depth: 2, epochs: 150, learning_rate: 0.006, dropout: 0.1, weight_decay: 0.2, ramps: 8, sparsity: 0.05}
space:
  width: {low: 32, high: 192, log: true}
  depth: {low: 1, high: 3}
  learning_rate: {low: 0.001, high: 0.02, log: true}
  dropout: {low: 0.0, high: 0.4}
  weight_decay: {low: 0.01, high: 1.0, log: true}
  ramps: [0, 4, 8, 16]
starts:
  - {rank: 4.8, cost: 2, params: {dropout: 0.4, learning_rate: 0.002, ramps: 4, sparsity: 0.5}, when: {max_rows: 9999}}
  - {rank: 5.5, cost: 4, when: {min_rows: 3000}}
