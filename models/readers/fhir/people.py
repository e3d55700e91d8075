"""Which Patient resources are one person: copies of a record, and records that link to each other."""

from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from zcor.models.errors import LimitError
from zcor.models.readers.fhir.facts import Person

MAX_LINKED = 100
"""Records of one person."""


def join_copies(copies: Sequence[Person]) -> Person:
    """Patients with one id, as when each claim contains its own. A gap in one is filled from another."""
    if len(copies) == 1:
        return copies[0]
    sexes = {each.sex for each in copies} - {"unknown"}
    births = {each.birth for each in copies if each.birth}
    deaths = {each.death for each in copies if each.death}
    servers = {each.server for each in copies if each.server}
    fault = max(each.fault for each in copies)
    if max(len(sexes), len(births), len(deaths), len(servers)) > 1:
        fault = "is given twice under one id, with another sex, birth date, death date or server"
    return Person(
        [name for each in copies for name in each.names],
        min(servers, default=""),
        copies[0].id,
        min(sexes, default="unknown"),
        min(births, default=None),
        min(deaths, default=None),
        any(each.deceased for each in copies),
        [link for each in copies for link in each.links],
        fault,
    )


def link_records(people: Sequence[Person]) -> list[list[Person]]:
    """The records of each person. All of a group get the group's names, and so its whole history.

    Either record may carry the link, and the other may be absent while its resources are not.
    """
    owners: defaultdict[str, list[int]] = defaultdict(list)
    for place, person in enumerate(people):
        for key in set(person.names):
            owners[key].append(place)

    groups = [[place] for place in range(len(people))]
    absent: defaultdict[int, list[str]] = defaultdict(list)
    retired = set()
    for place, person in enumerate(people):
        for kind, name in person.links:
            # Three owners are enough to tell whether one other record has the name.
            others = [other for other in owners.get(name.key, [])[:3] if other != place]
            is_itself = not others and name.key in owners and name.may_be_on(person.server)
            if kind == "replaced-by" and not is_itself:
                retired.add(place)
            if name.key and name.key not in owners and name.may_be_on(person.server):
                absent[place].append(name.key)
            if len(others) != 1:
                continue
            other = people[others[0]]
            # A link to another server may name an id that a stranger has here.
            if name.server in ("", other.server) or other.birth == person.birth:
                _unite(groups, place, others[0])
                if kind == "replaces":
                    retired.add(others[0])

    linked = []
    for group in (group for place, group in enumerate(groups) if group[0] == place):
        names = list({name: None for place in group for name in (*people[place].names, *absent[place])})
        death = min(filter(None, (people[place].death for place in group)), default=None)
        deceased = any(people[place].deceased for place in group)
        shared = {"names": names, "death": death, "deceased": deceased}
        linked.append([replace(people[place], retired=place in retired, **shared) for place in group])
    return linked


def _unite(groups: list[list[int]], first: int, second: int) -> None:
    if groups[first] is not groups[second]:
        united = sorted(groups[first] + groups[second])
        if len(united) > MAX_LINKED:
            raise LimitError(f"Patient.link joins more than {MAX_LINKED} records as one person")
        for place in united:
            groups[place] = united
