automatic: true
random: false
growth: 1
transformers: [standardize]
defaults: {penalty: 0.2}
space:
  penalty: {low: 0.001, high: 10.0, log: true}
starts:
  - {rank: 1, cost: 0.2}
  - {rank: 3, cost: 0.2, params: {penalty: 1.5}, when: {max_rows: 2999, min_features: 15}}
  - {rank: 3.1, cost: 4, params: {penalty: 0.5}, when: {min_features: 1001}}
  - {rank: 1.6, cost: 1, transformers: [pairs], when: {min_rows: 3000, min_categories: 2}}
  - {rank: 1.8, cost: 3, transformers: [encode, measurements], when: {late: true, max_rows: 1499}}
  - {rank: 1.1, cost: 0.3, transformers: [bounded, zscore], params: {penalty: auto}, when: {classification: false, max_features: 1000}}
  - {rank: 1.3, cost: 0.1, transformers: [recent, bounded], when: {timed: true}}
  - {rank: 1.2, cost: 0.3, transformers: [stepwise], params: {penalty: 0.01}, when: {traces: true}}
