"""The few most promising places to look for another minimum. Compiled."""

import cython

if not cython.compiled:
    from pyhf_gvm.linalg.memory import Index, Memory, Nothing, Positions, Vector


@cython.final
@cython.cclass
class Shortlist(Memory):
    """Entries of a parameter or a term, and a value to give it, in order of their scores."""

    count: Index
    index: Positions
    value: Vector
    score: Vector
    _capacity: Index

    def __init__(self, capacity: Index) -> None:
        self._capacity = capacity
        self.index = self.zero_positions(capacity + 1)
        self.value, self.score = self.zeros(capacity + 1), self.zeros(capacity + 1)

    @cython.cfunc
    @cython.exceptval(check=False)
    def offer(self, index: Index, value: float, score: float) -> Nothing:
        place = self.count
        while place and self.score[place - 1] > score:
            self.index[place] = self.index[place - 1]
            self.value[place] = self.value[place - 1]
            self.score[place] = self.score[place - 1]
            place -= 1
        self.index[place], self.value[place], self.score[place] = index, value, score
        self.count = min(self.count + 1, self._capacity)
