growth: 1.1
transformers: [encode]
defaults: {trees: 60, num_leaves: 1000, min_data_in_leaf: 5, bagging_fraction: 0.63, feature_fraction_bynode: 0.5}
space:
  num_leaves: {low: 100, high: 2000, log: true}
  min_data_in_leaf: {low: 2, high: 50, log: true}
  feature_fraction_bynode: {low: 0.2, high: 1.0}
starts: [{cost: 5}]
