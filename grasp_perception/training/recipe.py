"""Recipes: how to train, as a YAML file."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from ..data.text import read_yaml
from ..errors import GraspError, blaming

SHIPPED = Path(__file__).parent / "recipes"


class Recipe(BaseModel):
    """The keys are explained in recipes/resnet.yaml, which also holds their defaults."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    model: Literal["resnet"]
    seed: int = Field(ge=0, lt=2**32)
    pretrained: str | None
    epochs: int = Field(ge=1)
    steps_per_epoch: int = Field(ge=1)
    batch_size: int = Field(ge=1)
    learning_rate: float = Field(gt=0)
    weight_decay: float = Field(ge=0)
    crop_sizes: list[Annotated[int, Field(ge=32, multiple_of=4)]] = Field(min_length=1)
    rendered_share: float = Field(ge=0, lt=1)
    rendered_scenes: int = Field(ge=1)


def read_recipe(name: str, **overrides: int | None) -> Recipe:
    """A shipped recipe by name, or a file. Overrides that are None change nothing."""
    shipped = {path.stem: path for path in sorted(SHIPPED.glob("*.yaml"))}
    path = shipped.get(name, Path(name))
    if not path.is_file():
        raise GraspError(f"no recipe {name!r}. Give a YAML file or one of: {', '.join(shipped)}.")
    with blaming(f"recipe {name}"):
        values = read_yaml(shipped["resnet"]) | read_yaml(path)
        if unknown := [str(key) for key in values if key not in Recipe.model_fields]:
            raise GraspError(
                f"unknown key {', '.join(unknown)}. The keys are: {', '.join(Recipe.model_fields)}."
            )
        given = {key: value for key, value in overrides.items() if value is not None}
        return Recipe.model_validate(values | given)
