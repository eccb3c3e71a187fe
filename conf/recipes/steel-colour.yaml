# Liu and Zhao's stack for the surface colour of steel plates, on any table with two classes.
# See docs/studies/steel-colour.md.
task: classification
split: random
holdout: 0.3
preprocess: [zscore]

learners: [logistic, knn, svm, decision_tree, random_forest, adaboost, gradient_boosting]
tuning: "off"
# One configuration each, where Lotcast would try several.
configs:
  logistic: {starts: [{cost: 0.2}]}
  random_forest: {starts: [{cost: 2}]}
# The second level learns from five-fold predictions, and a new row gets the fold models' mean.
folds: 5
refit: folds

ensemble: stack
stacker: xgboost
stacker_params: {max_depth: 3}
