"""The operations as plain Python on lists: what every pipeline must agree with."""


def canonical(key):
    """All NaNs are one key."""
    if isinstance(key, tuple):
        return tuple(map(canonical, key))
    return "not a number" if isinstance(key, float) and key != key else key


def grouped(pairs):
    """Each key as it first occurred, with its values."""
    groups = {}
    for key, value in pairs:
        groups.setdefault(canonical(key), (key, []))[1].append(value)
    return list(groups.values())


def joined(left, right, how):
    lefts, rights = ({canonical(key): values for key, values in grouped(side)} for side in (left, right))
    if how in ("semi", "anti"):
        return [(key, value) for key, value in left if (canonical(key) in rights) == (how == "semi")]
    missing = [None] if how in ("left", "outer") else []
    rows = [(key, (value, other)) for key, value in left for other in rights.get(canonical(key), missing)]
    if how in ("right", "outer"):
        rows += [(key, (None, other)) for key, other in right if canonical(key) not in lefts]
    return rows
