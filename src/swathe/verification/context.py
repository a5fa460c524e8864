"""A node's context in one step: a few small numbers, each in a row of its own.

They are facts about the node and the step, and for each state the node's neighbours in it, how that number has just
changed, and how it changes in this same step.
"""

NOTHING, DEGREE, DWELL, PERIOD, PHASE, BLOCK, LANE, NEIGHBOURS = range(8)  # The rows.
COUNT, LATELY, MEANWHILE = range(3)  # From NEIGHBOURS on, each state has these three rows.
VALUES = 256  # Of a row.
STEADY = 4  # No change of a count; a change is clipped to this size.
PHASES = 60  # The row PHASE holds the step modulo this.


def row_of(state: int, what: int) -> int:
    return NEIGHBOURS + 3 * state + what
