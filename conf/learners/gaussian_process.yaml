automatic: true
growth: 1.25
when: {max_rows: 150000, max_classes: 20}
transformers: [standardize]
defaults:
  kernel: both
  rotate: false
  steps: 40
  prior: 1.0
  batch_rows: 240
  cluster_rows: 40
  region_rows: 2200
space:
  kernel: [rough, both, three]
  rotate: [false, true]
  steps: {low: 20, high: 250, log: true}
  prior: {low: 0.1, high: 15.0, log: true}
starts:
  - {rank: 1.2, cost: 3, params: {prior: 3.0}, when: {max_rows: 1499}}
  - {rank: 1.5, cost: 3, params: {prior: 0.3}, when: {min_rows: 1500, classification: true}}
  - rank: 1.5
    cost: 4
    params: {kernel: three, rotate: true, steps: 160, cluster_rows: 60, region_rows: 1600}
    when: {min_rows: 1500, classification: false}
  - {rank: 3, cost: 3, transformers: [screen, encode], params: {steps: 25, prior: 0.3}, when: {min_features: 4}}
  - rank: 3.4
    cost: 4
    transformers: [encode, interactions]
    params: {steps: 30, prior: 0.3}
    when: {max_rows: 2999, min_numbers: 2}
  - rank: 3.4
    cost: 5
    transformers: [encode, interactions]
    params: {kernel: three, steps: 60, cluster_rows: 60, prior: 3.0}
    when: {min_rows: 3000, min_numbers: 2}
  - rank: 5
    cost: 5
    params: {kernel: three, rotate: true, steps: 80, prior: 0.5}
    when: {max_rows: 1499, max_features: 40}
  - rank: 5
    cost: 4
    params: {kernel: three, rotate: true, steps: 70, prior: 0.5}
    when: {min_rows: 1500, classification: true}
  - {rank: 6, cost: 4, params: {kernel: three, steps: 60, prior: 12.0}}
  - {rank: 6.5, cost: 4, transformers: [pairs], when: {min_rows: 1500}}
  - rank: 7
    cost: 8
    params: {kernel: three, rotate: true, steps: 120, batch_rows: 560, cluster_rows: 70}
    when: {min_rows: 5000, classification: false}
  - {rank: 2.7, cost: 3, transformers: [components], params: {prior: 0.5, steps: 60}, when: {min_numbers: 4, max_features: 1000}}
  - {rank: 3.3, cost: 6, transformers: [components], params: {prior: 0.5, steps: 60}, when: {min_features: 1001}}
  - {rank: 3.3, cost: 3, transformers: [trend], params: {prior: 0.3}, when: {min_features: 3, max_features: 500}}
  - {rank: 1.1, cost: 2, transformers: [stepwise], params: {steps: 60}, when: {traces: true}}
  - {rank: 1.4, cost: 5, transformers: [plain_and_stepwise], params: {kernel: three, steps: 300, cluster_rows: 60, prior: 0.2}, when: {traces: true}}
  - {rank: 1.7, cost: 5, transformers: [plain_and_splits], params: {kernel: three, steps: 300, cluster_rows: 60, prior: 0.2}, when: {traces: true}}
  - {rank: 2.5, cost: 5, transformers: [plain], params: {kernel: three, steps: 300, cluster_rows: 60, prior: 0.2}, when: {traces: true}}
  - {rank: 3.2, cost: 5, transformers: [stepwise], params: {kernel: three, rotate: true, steps: 300, cluster_rows: 60, prior: 0.2}, when: {traces: true}}
