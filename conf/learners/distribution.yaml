automatic: true
random: false
growth: 0.5
when: {late: true, max_rows: 2000000}
transformers: [encode, measurements]
defaults:
  draws: 160
  # Whether the outcome model also sees the settings, for effects that bypass the measurements.
  with_settings: false
  rounds: 20
  learning_rate: 0.3
  num_leaves: 8
  min_data_in_leaf: 5
  lambda_l2: 1.0
space:
  draws: {low: 48, high: 256, log: true}
  with_settings: [false, true]
  num_leaves: {low: 3, high: 31, log: true}
starts:
  - {rank: 1.7, cost: 2, transformers: [screen], when: {min_rows: 1500, classification: true}}
  - {rank: 1.7, cost: 2, params: {num_leaves: 4, min_data_in_leaf: 2, lambda_l2: 0.3}, when: {max_rows: 1499, classification: true}}
  - {rank: 6.1, cost: 3, params: {with_settings: true}, when: {min_rows: 1500, classification: true}}
  - {rank: 6.1, cost: 3, params: {with_settings: true, draws: 32, rounds: 50}, when: {classification: false}}
