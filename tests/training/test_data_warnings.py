import numpy as np
import pandas as pd
import pytest
from support import prepare, process_table

from lotcast.core.errors import UserError


def problem_of(frame, **keys):
    return prepare(frame, **keys).problem


def test_an_undeclared_sentinel_is_pointed_out():
    frame = process_table(200)
    assert problem_of(frame).notes == []
    frame.loc[:9, ["x1", "y"]] = -200
    assert "-200 recurs in 'y', 'x1'" in problem_of(frame).notes[0]
    assert len(problem_of(frame, missing="-999,-200").truth) == 190


def test_numbered_classes_are_pointed_out():
    frame = process_table(200).assign(y=np.arange(200) % 5)
    assert "--task regression" in problem_of(frame).notes[0]
    assert problem_of(frame, task="classification").notes == []


@pytest.mark.parametrize("spelling", ["{}%", "$ {}", "{} €"])
def test_a_target_with_a_sign_is_numeric(tmp_path, spelling):
    frame = process_table(200).assign(y=lambda rows: (90 + rows.y).round(1))
    frame.assign(y=frame.y.map(spelling.format)).to_csv(tmp_path / "parts.csv", index=False)
    np.testing.assert_allclose(problem_of(None, data=tmp_path / "parts.csv").truth, frame.y)


def test_a_target_in_several_units_is_not_taken_as_classes():
    frame = process_table(200).assign(y=lambda rows: rows.y.map("{:.1f} mm".format))
    frame.loc[::3, "y"] = "0.2 cm"
    with pytest.raises(UserError, match="different units: 'cm', 'mm'"):
        problem_of(frame)


def test_a_setting_that_happens_not_to_repeat_is_no_id():
    rpm = pd.Series(np.random.default_rng(0).permutation(100)[:60] + 1_000)
    assert "rpm" in problem_of(process_table(60).assign(rpm=rpm)).roles.features
