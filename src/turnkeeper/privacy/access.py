"""Who may read and write what several users share."""

from collections.abc import Mapping
from enum import StrEnum
from typing import NamedTuple

from turnkeeper.domain.memory import Scope


class Role(StrEnum):
    READER = "reader"
    WRITER = "writer"


class Group(NamedTuple):
    """A project or an organisation."""

    scope: Scope
    name: str


def roles(granted: Mapping[Group, Role], org: str | None) -> dict[Group, Role]:
    """A user acts as a member of one org at a time, and every member may read."""
    projects = {group: role for group, role in granted.items() if group.scope is Scope.PROJECT}
    if org is None:
        return projects
    return projects | {Group(Scope.ORG, org): granted.get(Group(Scope.ORG, org), Role.READER)}
