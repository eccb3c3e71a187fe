# The two-stage study of the CCF BDCI 2019 workpiece task. See docs/studies/workpiece.md.
name: workpiece
target: Quality_label
grades: [Fail, Pass, Good, Excellent]
# The study reads Parameter1-4 and Attribute1-3 as noise, and Parameter5 as a copy of Parameter6.
ignore: ["Parameter[1-5]", "Attribute[1-3]"]
late: ["Attribute[4-9]", Attribute10]
split: random

# XGBoost predicts the measurements, and CatBoost the grade from those predictions alone.
preprocess: [log, measurements_only]
learners: [catboost]
tuning: grid
configs:
  catboost:
    space: {depth: [4, 6], learning_rate: [0.05, 0.1]}
    starts: [{cost: 5}]
ensemble: best

lot_rates:
  lot: Group
  method: mean
  round_to_parts: true
  columns:
    Excellent ratio: rate_Excellent
    Good ratio: rate_Good
    Pass ratio: rate_Pass
    Fail ratio: rate_Fail
