# A course study's LightGBM on ten million rows. See docs/studies/large-regression.md.
task: regression
metric: rmse
split: random
holdout: 0.15
preprocess: [minmax]
budget: 1800

learners: [lightgbm]
tuning: grid
folds: 5
configs:
  lightgbm:
    # LightGBM's own defaults, which the study leaves alone, and its 43 trees.
    defaults: {min_data_in_leaf: 20, feature_fraction: 1.0, bagging_fraction: 1.0, lambda_l2: 0.0, max_rounds: 43, patience: 43}
    space:
      learning_rate: [0.01, 0.1, 1.0]
      max_depth: [4, 5, 6]
      num_leaves: [100, 102, 104, 106, 108, 110, 112, 114, 116, 118, 120, 122]
    starts: [{cost: 0.5}]

# The study then sets its model by hand, outside that grid.
final: {num_leaves: 124, max_depth: 7, learning_rate: 0.01, max_rounds: 1000, patience: 2}
ensemble: best

file_columns: {id: row, Predicted: prediction}
