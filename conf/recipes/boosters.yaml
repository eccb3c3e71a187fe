# The three boosters alone: a small model that predicts quickly.
learners: [lightgbm, xgboost, catboost]
