"""What the user must know before any run is made."""

from swathe.campaign.workspace import Workspace

MOST_NAMED = 10


def describe_change(workspace: Workspace, invalidated: int | None = None) -> str:
    changes = workspace.version.changes_since(workspace.version.others[0])
    named = ", ".join(changes[:MOST_NAMED]) + f" and {len(changes) - MOST_NAMED} more" * (len(changes) > MOST_NAMED)
    return (
        f"A change to the model ({named}) invalidates {f'{invalidated:,}' if invalidated else 'its'} stored runs. They "
        f"are kept. If it changes no result, `{workspace.study.command('accept')}` checks that, and "
        "makes them count again."
    )


def has_just_changed(workspace: Workspace) -> bool:
    """Whether the store's runs are all of other versions of the model."""
    return bool(workspace.version.others) and not any(map(workspace.store.run_files, workspace.lineage))
