"""Recipes: YAML files that say which model to train, and how."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, TypeAdapter, model_validator
from typing_extensions import Self

from ..errors import GraspError, error_context
from ..utils.files import expand_home
from ..utils.text import read_yaml

SHIPPED_RECIPES_DIR = Path(__file__).parent / "recipes"

DictionaryName = Literal["odl-0", "odl-1", "gsvq", "nkm", "rp", "r"]
CoderName = Literal["lars", "mlars", "omp", "momp", "st", "natural"]
_ANY_CASE = BeforeValidator(lambda name: str(name).lower())
_NUMBER = BeforeValidator(TypeAdapter(int).validate_python)  # a Literal alone refuses "1"
MAX_COUNT, MAX_SIZE = 10_000_000, 100_000  # far above real use, to catch typing mistakes


class _Keys(BaseModel):
    """A part of a recipe. An unknown key is refused with a list of the known ones."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _has_known_keys(cls, values: object) -> object:
        keys = cls.model_fields
        if isinstance(values, dict) and (unknown := [str(k) for k in values if k not in keys]):
            owner = values.get("model", "a clustered layer")
            raise ValueError(
                f"unknown key {', '.join(unknown)}. The keys for {owner} are: {', '.join(keys)}."
            )
        return values


class _Recipe(_Keys):
    """The base of all recipes. recipes/<model>.yaml explains each key and holds its default."""

    seed: int = Field(ge=0, lt=2**32)


class NetworkRecipe(_Recipe):
    """The keys that all neural networks share."""

    model: str
    pretrained: str | None
    epochs: int = Field(ge=1, le=MAX_COUNT)
    steps_per_epoch: int = Field(ge=1, le=MAX_COUNT)
    batch_size: int = Field(ge=1, le=MAX_SIZE)
    learning_rate: float = Field(gt=0)
    optimizer: Literal["muon", "adamw"]
    weight_decay: float = Field(ge=0)
    validation_share: float = Field(ge=0, le=0.5)
    rendered_share: float = Field(ge=0, lt=1)
    rendered_scenes: int = Field(ge=0, le=MAX_COUNT)


class DenseRecipe(NetworkRecipe):
    """The recipe of `resnet` and `collaborative`."""

    crop_sizes: list[Annotated[int, Field(ge=32, le=2048, multiple_of=4)]] = Field(min_length=1)


class Clustering(_Keys):
    """The clustering penalty on one layer's output."""

    layer: str
    form: Literal["sample", "spatial", "channel"]
    clusters: int = Field(ge=1, le=MAX_SIZE)
    weight: float = Field(ge=0)


class ClusteredRecipe(DenseRecipe):
    """The recipe of `clustered`: a dense network with clustering penalties."""

    clustering: list[Clustering]
    centre_momentum: float = Field(ge=0, lt=1)

    @model_validator(mode="after")
    def _rows_have_one_length(self) -> Self:
        if len(set(self.crop_sizes)) > 1 and any(c.form != "spatial" for c in self.clustering):
            raise ValueError("the sample and channel forms need one size in crop_sizes")
        return self


class GridRecipe(NetworkRecipe):
    """The recipe of the thesis's grid networks."""

    model: Literal["thesis_resnet", "pelu", "alexnet"]
    crop_centre: Literal["objects", "image"]
    max_rotation_degrees: float = Field(ge=0, le=180)
    stem_stride: Literal[2, 4]

    @model_validator(mode="after")
    def _can_be_pretrained(self) -> Self:
        if self.pretrained and self.model != "alexnet":
            raise ValueError(f"{self.model} has no ImageNet weights. Set pretrained to null")
        return self


class SparseRecipe(_Recipe):
    """The recipe of the sparse-dictionary detector."""

    model: Literal["sparse"]
    dictionary: Annotated[DictionaryName, _ANY_CASE]
    coder: Annotated[CoderName, _ANY_CASE]
    atoms: int = Field(ge=2, le=MAX_SIZE)
    patches: int = Field(ge=1000, le=MAX_COUNT)
    whiten: bool
    patch_stride: Annotated[Literal[1, 2, 3, 6], _NUMBER]
    penalty: float = Field(gt=0)
    nonzeros: int = Field(ge=1, le=MAX_SIZE)
    threshold: float = Field(ge=0)
    svm_c: float = Field(gt=0)
    context: float = Field(ge=0, lt=1)
    epochs: int = Field(ge=0, le=MAX_COUNT)
    mirror: bool
    rendered_scenes: int = Field(ge=0, le=MAX_COUNT)


Recipe = NetworkRecipe | SparseRecipe
# For each model: its recipe class, and the shipped recipe that supplies its other defaults.
_MODELS: dict[str, tuple[type[Recipe], str]] = {
    "resnet": (DenseRecipe, "resnet"),
    "sparse": (SparseRecipe, "sparse"),
    "thesis_resnet": (GridRecipe, "thesis_resnet"),
    "alexnet": (GridRecipe, "thesis_resnet"),
    "pelu": (GridRecipe, "thesis_resnet"),
    "collaborative": (DenseRecipe, "resnet"),
    "clustered": (ClusteredRecipe, "resnet"),
}


def read_recipe(name: str, **overrides: object) -> Recipe:
    """Return the shipped recipe with this name, or the recipe in the YAML file at this path.

    `overrides` that are not None replace the file's values. Missing keys get the shipped defaults.
    """
    shipped = {model: SHIPPED_RECIPES_DIR / f"{model}.yaml" for model in _MODELS}
    path = shipped.get(name, expand_home(name))
    if not path.is_file():
        raise GraspError(f"no recipe {name!r}. Give a YAML file or one of: {', '.join(shipped)}.")
    if path.suffix.lower() == ".safetensors":
        raise GraspError(
            f"{name} holds weights, not a recipe. Give it as --weights to score it, "
            "or as --init to train from it."
        )
    with error_context(f"recipe {name}"):
        values = read_yaml(path) | {k: value for k, value in overrides.items() if value is not None}
        model = str(values.get("model", "resnet"))
        if model not in _MODELS:
            raise GraspError(f"unknown model {model!r}. Choose one of: {', '.join(_MODELS)}.")
        kind, base = _MODELS[model]
        return kind.model_validate(read_yaml(shipped[base]) | read_yaml(shipped[model]) | values)
