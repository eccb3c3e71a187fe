random: false
growth: 1.1
when: {max_cells: 3000000}
transformers: [encode]
defaults: {max_rounds: 300, learning_rate: 0.3, max_depth: 2}
space:
  learning_rate: {low: 0.05, high: 1.0, log: true}
  max_depth: {low: 1, high: 6}
starts:
  - {rank: 6, cost: 2, when: {classification: true}}
  - {rank: 6, cost: 2, params: {max_depth: 5}, when: {classification: false}}
