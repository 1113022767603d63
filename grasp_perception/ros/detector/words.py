"""The parameter `text`, whose words are matched beside the camera's frames and not in their way."""

from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

from ...errors import GraspError
from ...scene.choice import Choice, Selector
from ...words.matching import Matcher, candidates

_MATCHING = ThreadPoolExecutor(1, "words")


@dataclass(eq=False)
class NamedObject:
    """A `Selector` of the object that some words name, which it follows while that is in view.

    Attributes:
        within: narrows the choice first.
        waits: whether a call waits for the match, as it must if no next frame may come.
    """

    text: str
    within: Selector | None
    matcher: Matcher
    waits: bool = False
    _match: "Future[int] | None" = None
    _last: "Future[int] | None" = None  # that has ended

    def __call__(self, choice: Choice) -> Choice:
        choice = self.within(choice) if self.within else choice
        if self.waits:
            return self.matcher.select(self.text, choice)
        if self._match and self._match.done():
            self._last, self._match = self._match, None
        objects, error = candidates(choice), self._last.exception() if self._last else None
        if self._last and not error and any(each.id == self._last.result() for each in objects):
            return choice.among([self._last.result()])
        if not self._match:
            self._match = _MATCHING.submit(self.matcher.find, self.text, objects, choice)
        if error and not isinstance(error, GraspError):
            raise error
        raise GraspError(str(error or f"The objects are being compared with {self.text!r}."))
