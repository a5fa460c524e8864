"""Coverage by brute force."""

from itertools import combinations, product


def valid_rows(levels, rule):
    return [row for row in product(*levels.values()) if rule(**dict(zip(levels, row, strict=True)))]


def tuples(rows, strength, columns=None):
    return {
        (chosen, tuple(row[column] for column in chosen))
        for row in rows
        for chosen in combinations(columns or range(len(row)), strength)
    }


def rows_of(frame):
    return list(frame.itertuples(index=False, name=None))
