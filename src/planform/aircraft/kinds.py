"""What a namer can tell apart from overhead (kinds), and what an analyst calls those (roles)."""

from collections.abc import Iterable

import numpy as np

from planform.arrays import Flags

PLANE = "plane"
HELICOPTER = "helicopter"

ROLE_OF_KIND = {
    "twinjet": "airliner",  # Engines under the wings; also trijets.
    "quadjet": "airliner",
    "rearjet": "airliner",
    "bizjet": "business-jet",
    "turboprop": "turboprop",
    "light-single": "light",
    "light-twin": "light",
    "fighter": "fighter",
    "bomber": "bomber",
    "jet-transport": "transport",
    "prop-transport": "transport",
    "early-warning": "early-warning",
    HELICOPTER: HELICOPTER,
}
KINDS = tuple(ROLE_OF_KIND)
ROLES = tuple(dict.fromkeys(ROLE_OF_KIND.values()))
# What a label may call an aircraft, from the least telling to the most.
NAMES = tuple(dict.fromkeys([PLANE, *ROLES, *KINDS]))
KIND_HAS_ROLE = np.array([[ROLE_OF_KIND[kind] == role for role in ROLES] for kind in KINDS])  # [kinds, roles]

_SPELLINGS_OF_PLANE = (PLANE, "aircraft", "airplane", "aeroplane")


def means_plane(label: str) -> bool:
    """Whether a class name is one of the words that datasets use for any fixed-wing aircraft."""
    return label.casefold() in _SPELLINGS_OF_PLANE


def are_all_aircraft(labels: Iterable[str]) -> bool:
    """Whether these classes are no more than one word for a plane, and helicopter."""
    fixed_wing = {label for label in labels if label.casefold() != HELICOPTER}
    return len(fixed_wing) <= 1 and all(map(means_plane, fixed_wing))


def as_name(text: str) -> str:
    """The entry of `NAMES` that a label stands for ("Business jet", "airplane"), or "" if there is none."""
    name = "-".join(text.casefold().replace("_", " ").split())
    if means_plane(name):
        return PLANE
    return name if name in NAMES else ""


def role_of(name: str) -> str:
    """The role of a kind or of a role; "" for a name that gives none."""
    return name if name in ROLES else ROLE_OF_KIND.get(name, "")


def kinds_called(name: str) -> Flags:
    """Which of `KINDS` an aircraft with this entry of `NAMES` may be."""
    if name == PLANE:
        return np.array([kind != HELICOPTER for kind in KINDS])
    return np.array([name in (kind, role) for kind, role in ROLE_OF_KIND.items()])
