"""Numbers that the file does not write bare, and files that differ from the training's."""

import numpy as np
import pandas as pd
import pytest
from support import fit, process_table

from lotcast.analysis.labelled import predict_labelled
from lotcast.analysis.monitoring.verdict import check_rows
from lotcast.core.errors import UserError


@pytest.mark.parametrize("form", ["{} s", "{}mm", "{}°C", "{} m3", "{}\xa0µm", "{} km/h", "{} $/t"])
@pytest.mark.parametrize("mark", ".,")
def test_one_unit_in_the_cells_is_taken_off(read, cells, form, mark):
    values = [number / 4 for number in range(-10, 50)]
    lines = [form.format(f"{value:g}".replace(".", mark)) for value in values]
    table = read("id;v\n" + "".join(f"r;{line}\n" for line in [*lines, "n/a"]))
    assert cells(table)["v"] == [*values, None]


@pytest.mark.parametrize(
    "written",
    [
        ["1.5 g", "2.5 kg", "3.5 g"],
        ["1d", "2d"],
        ["3M", "5S"],
        ["12A", "13A", "14A"],
        ["1 star", "2 stars"],
    ],
)
def test_codes_and_mixed_units_stay_text(read, cells, written):
    assert cells(read("id;v\n" + "".join(f"r;{cell}\n" for cell in written)))["v"] == written


def test_units_give_the_clean_model_and_another_unit_is_refused():
    clean = process_table(200).round(2)
    written = clean.assign(x1=clean.x1.astype(str) + " mm", y=clean.y.astype(str) + " MPa")
    expected, model = fit(clean, learners="linear").model, fit(written, learners="linear").model
    assert "Read 'x1' as numbers, without the unit in the cells." in model.card.notes
    for rows in (clean, written, written.head(1)):
        pd.testing.assert_frame_equal(model.predict(rows), expected.predict(clean.head(len(rows))))
    with pytest.raises(UserError, match="'x1' is in cm here, and was in mm before"):
        model.predict(clean.assign(x1="1.5 cm"))


def test_rising_day_counts_are_dates_under_any_header(read):
    days = 46_091 + np.arange(30) * 0.375
    frame = pd.DataFrame({"made": days, "count": 46_091 + np.arange(30), "load": days[::-1]})
    frame = read(frame.to_csv(index=False)).frame
    assert frame.made[1] == pd.Timestamp("2026-03-10 09:00")
    assert [dtype.kind for dtype in frame.dtypes] == ["M", "i", "f"]


def test_a_workbooks_numbers_stay_exact_for_a_model_of_decimal_commas(tmp_path):
    def measured(seed):
        rows = process_table(300, seed)
        return rows.assign(y=rows.y + 20, size=rows.y + 30).round(3)

    measured(0).to_csv(tmp_path / "old.csv", sep=";", decimal=",", index=False)
    measured(1).to_excel(new := tmp_path / "new.xlsx", index=False)
    model = fit(None, data=tmp_path / "old.csv", learners="linear", late="size").model
    assert predict_labelled(model, new).predictions.truth == pytest.approx(measured(1).y)
    verdict = check_rows(model, new)
    assert (verdict.flagged, verdict.loss.error_ratio) == (False, pytest.approx(1, abs=0.2))
