import pytest

from lotcast.core.errors import UserError
from lotcast.recipes.recipe import built_in_recipes, load_recipe


def write(folder, text):
    (folder / "recipe.yaml").write_text(text, encoding="utf-8")
    return folder / "recipe.yaml"


def test_flags_beat_the_recipe_which_beats_the_defaults(tmp_path):
    recipe = load_recipe(write(tmp_path, "seed: 4\nbudget: 50\nlot:\n"), budget=9, seed=None)
    assert (recipe.seed, recipe.budget, recipe.ensemble, recipe.lot) == (4, 9, "auto", None)


def test_data_is_relative_to_the_recipe(tmp_path):
    assert load_recipe(write(tmp_path, "data: parts.csv")).data == str(tmp_path / "parts.csv")


def test_yaml_words_stay_as_written(tmp_path):
    recipe = load_recipe(write(tmp_path, "grades: [No, 01, 1.0]\ntuning: off\ntarget: 2024"))
    assert (recipe.grades, recipe.tuning, recipe.target) == (["No", "01", "1.0"], "off", "2024")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("budgte: 3", "unknown key 'budgte'. Did you mean 'budget'?"),
        ("configs: {lightgbm: {spase: {}}}", "Did you mean 'space'?"),
        ("metric: auc", "'roc_auc'"),
        ("budget: -1", "budget: Input should be greater than 0"),
        ("budget: nan", "finite"),
        ("name: ../escape", "use up to 80 letters"),
        ("- a\n- b", "must hold `key: value` lines"),
        ("target: [", "not valid YAML"),
        ("a: &x [1]\nb: *x", "alias"),
        ("a: " + "[" * 5_000, "nests deeper than 16"),
        ("#" * 1_000_001, "the limit for a recipe"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_recipe_names_its_fault(tmp_path, text, message):
    with pytest.raises(UserError) as raised:
        load_recipe(write(tmp_path, text))
    assert message in str(raised.value)


@pytest.mark.parametrize("built_in", built_in_recipes())
def test_built_in_recipes_load_by_name(built_in):
    assert load_recipe(built_in) != load_recipe()
    with pytest.raises(UserError, match=f"Did you mean '{built_in}'"):
        load_recipe(built_in + "x")
