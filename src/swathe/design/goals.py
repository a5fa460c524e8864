"""What an adaptive design is to find."""

from typing import Annotated, Any, NamedTuple, Self

from pydantic import BeforeValidator, Field, model_validator

from swathe.errors import SwatheError
from swathe.schema import OneOrMore, Section

MAX_LIMITS = 5


class Objective(NamedTuple):
    text: str
    sign: int  # Times this, less is better.


def _as_keys(given: Any) -> Any:
    if isinstance(given, str):
        raise SwatheError("say what to find, as in {minimise: y}, {maximise: y}, {fit: y} or {boundary: 'y > 0'}.")
    return given


class GoalKeys(Section):
    boundary: str | None = None
    fit: str | None = None
    minimise: OneOrMore[str] = []
    maximise: OneOrMore[str] = []
    limits: Annotated[OneOrMore[str], Field(max_length=MAX_LIMITS)] = []

    @model_validator(mode="after")
    def _one_question(self) -> Self:
        texts = [objective.text for objective in self.objectives]
        if sum(map(bool, (self.boundary, self.fit, texts))) != 1:
            raise SwatheError("give one of 'boundary', 'fit', or 'minimise' and 'maximise'; a design has one goal.")
        if len(texts) > 2 or len(set(texts)) < len(texts):
            raise SwatheError("give one objective, or two different ones; any further one can go under 'limits'.")
        if self.limits and not texts:
            raise SwatheError("'limits' go with 'minimise' or 'maximise'.")
        return self

    @property
    def objectives(self) -> list[Objective]:
        return [Objective(text, sign) for sign, texts in ((1, self.minimise), (-1, self.maximise)) for text in texts]

    @property
    def conditions(self) -> list[str]:
        return [self.boundary] if self.boundary else self.limits

    @property
    def values(self) -> list[str]:
        return [self.fit] if self.fit else [objective.text for objective in self.objectives]


Goal = Annotated[GoalKeys, BeforeValidator(_as_keys)]
