"""Progress bars for slow steps, which give way to the one bar of a whole campaign."""

from collections.abc import Iterable
from contextvars import ContextVar
from typing import Any

within_campaign = ContextVar("within_campaign", default=False)


def step_bar(items: Iterable[Any], title: str, *, shown: bool = True, **options: Any) -> Any:
    """Only on a terminal, and gone when the step ends."""
    from tqdm import tqdm

    return tqdm(items, title, leave=False, disable=None if shown and not within_campaign.get() else True, **options)
