"""Train and predict, CSV to CSV, without Lotcast. Either system may run in another environment.

Usage: python large_peers.py script|autogluon TRAIN LABELS TEST OUT BUDGET
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd


def study_script(features, labels, folder, _):
    """The study's steps, but for its grid search and its score on the training rows."""
    import lightgbm
    from sklearn.model_selection import train_test_split
    from sklearn.preprocessing import MinMaxScaler

    scaler = MinMaxScaler()
    train, valid, train_labels, valid_labels = train_test_split(
        scaler.fit_transform(features), labels, test_size=0.15, random_state=0
    )
    settings = {"num_leaves": 124, "max_depth": 7, "learning_rate": 0.01, "verbose": -1}
    booster = lightgbm.train(
        settings,
        lightgbm.Dataset(train, train_labels),
        1000,
        valid_sets=[lightgbm.Dataset(valid, valid_labels)],
        callbacks=[lightgbm.early_stopping(2, verbose=False)],
    )
    booster.save_model(folder / "script-model.txt")
    booster = lightgbm.Booster(model_file=folder / "script-model.txt")
    return lambda rows: booster.predict(scaler.transform(rows))


def autogluon(features, labels, folder, budget):
    from autogluon.tabular import TabularPredictor

    predictor = TabularPredictor(
        "label", "regression", "rmse", path=str(folder / "autogluon-model"), verbosity=1
    ).fit(features.assign(label=labels), presets="medium", time_limit=budget)
    return predictor.predict


def read(path):
    return pd.read_csv(path, header=None).add_prefix("c")


def main(system, train, labels, test, output, budget):
    started, output = time.perf_counter(), Path(output)
    fit = {"script": study_script, "autogluon": autogluon}[system]
    predict = fit(read(train), read(labels).c0, output.parent, float(budget))
    trained = time.perf_counter() - started
    predicted = np.asarray(predict(read(test)))
    table = pd.DataFrame({"id": np.arange(1, len(predicted) + 1), "prediction": predicted})
    table.to_csv(output, index=False)
    print(json.dumps({"train_seconds": trained}))


if __name__ == "__main__":
    main(*sys.argv[1:])
