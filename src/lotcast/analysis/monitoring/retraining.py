"""The training that a flag triggers."""

from lotcast.core.errors import UserError
from lotcast.models.model import FittedModel
from lotcast.recipes.recipe import Recipe, load_recipe


def retraining_recipe(path: str, model: FittedModel) -> Recipe:
    """Load the recipe to retrain with. Do so before every check, so that a fault shows early."""
    recipe = load_recipe(path)
    if recipe.data is None or not (recipe.target or recipe.labels):
        raise UserError(f"The recipe {path} needs `data` and `target` to retrain with. Add them.")
    if recipe.name is None and model.identity is not None:
        return recipe.model_copy(update={"name": model.identity.name})
    return recipe
