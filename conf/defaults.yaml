# What a recipe falls back on. Keys that are absent here are worked out from the table.
split: auto
seed: 0
tuning: tpe
ensemble: auto
stacker: pool
refit: all
