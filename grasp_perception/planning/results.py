"""The answer for one frame."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import overload

from ..detectors.proposals import Proposals
from ..errors import GraspError
from ..grasp import Grasp
from ..scene.choice import Choice
from ..scene.objects import SceneObject
from ..scene.scene import Scene
from ..tools.contract import Rejections
from .reasons import Causes


@dataclass(frozen=True)
class Grasps(Sequence[Grasp]):
    """The grasps of one frame, as a sequence with the best first.

    `rejected` counts the candidates that each step removed. `reason` says why there is no grasp and
    what to do about it, and is None when there is one. `objects` are the things in the frame, each
    with its own grasps. They need depth and a gripper.
    """

    _grasps: tuple[Grasp, ...]
    rejected: Mapping[str, int]
    reason: str | None = None
    objects: tuple[SceneObject, ...] = field(default=(), compare=False)
    # The rest is not public.
    choice: Choice | None = field(default=None, compare=False, repr=False)
    proposals: Proposals | None = field(default=None, compare=False, repr=False)
    rejections: Rejections | None = field(default=None, compare=False, repr=False)
    causes: tuple[Causes, ...] = field(default=(), compare=False, repr=False)  # for each tool

    @classmethod
    def of_failed_choice(cls, choice: Choice, error: GraspError) -> "Grasps":
        """Return the answer when a selector could not narrow a choice."""
        return cls((), {}, None, tuple(choice.objects), choice.among(())).refused(str(error))

    def refused(self, reason: str) -> "Grasps":
        """Return the answer with no grasp, on any object, for this reason."""
        objects = tuple(replace(each, grasps=(), reason=reason) for each in self.objects)
        return replace(self, _grasps=(), reason=reason, objects=objects)

    @property
    def scene(self) -> Scene | None:
        """What was perceived, unless no surface shows in depth."""
        return self.choice.scene if self.choice else None

    def with_list(self, grasps: Sequence[Grasp]) -> "Grasps":
        """Return the answer with other grasps as its list, which its objects then have too."""
        if tuple(grasps) == self._grasps:
            return self

        def updated(each: SceneObject) -> SceneObject:
            own = [grasp for grasp in each.grasps if grasp not in self._grasps]
            own += [grasp for grasp in grasps if grasp.object_id == each.id]
            own.sort(key=lambda grasp: -grasp.score)
            return replace(each, grasps=tuple(own)) if own else each

        return replace(self, _grasps=tuple(grasps), objects=tuple(map(updated, self.objects)))

    @overload
    def __getitem__(self, index: int) -> Grasp: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Grasp]: ...
    def __getitem__(self, index: int | slice) -> Grasp | Sequence[Grasp]:
        return self._grasps[index]

    def __len__(self) -> int:
        return len(self._grasps)
