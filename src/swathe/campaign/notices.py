"""What the user must know before any run is made."""

import shlex

from swathe.campaign.campaign import Campaign

MOST_NAMED = 10


def describe_change(campaign: Campaign, invalidated: int | None = None) -> str:
    changes = campaign.version.changes_since(campaign.version.others[0])
    named = ", ".join(changes[:MOST_NAMED]) + f" and {len(changes) - MOST_NAMED} more" * (len(changes) > MOST_NAMED)
    return (
        f"A change to the model ({named}) invalidates {f'{invalidated:,}' if invalidated else 'its'} stored runs. They "
        f"are kept. If it changes no result, `swathe accept {shlex.quote(str(campaign.study.path))}` checks that, and "
        "makes them count again."
    )


def has_just_changed(campaign: Campaign) -> bool:
    """Whether the store's runs are all of other versions of the model."""
    return bool(campaign.version.others) and not any(map(campaign.store.run_files, campaign.lineage))
