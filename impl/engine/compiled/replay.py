"""Replays a recorded step, in one compiled call.

The call first checks that nothing that the recording depends on has changed, and that the arrays
are valid for a step. If a check fails, it changes nothing, and the optimizer takes an ordinary
step, which sees the change or raises the error. Python cannot interrupt the call, so the step is
atomic.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numba import types

from impl.engine.compiled import layout as ly
from impl.engine.compiled import objects as o
from impl.engine.compiled import table as t
from impl.engine.compiled.driver import divide
from impl.engine.compiled.jit import compile_function
from impl.engine.compiled.machine import on_the_stack, pointer
from impl.engine.compiled.program import assembled, coefficients, execute, registers_of
from impl.engine.compiled.survey import disjoint, fill
from impl.engine.compiled.team import take, wake
from impl.engine.recording import COUNTER_TYPES, Recording, Watched
from impl.engine.threads import pool
from impl.operands import Array
from impl.symbols import NotRecordableError

# The words of a script: the addresses of its sections, and of objects that compiled code needs.
_LISTS, _DICTS, _GIVEN, _ITEMS, _COUNTERS, _BATCHES, _PROGRAM = range(7)
_NONE, _TUPLE, _BOARD, _IS_BUSY = range(7, 11)
# A section has its number of words, and then its entries. Those of the last four have these words.
_GIVEN_WORDS = 2  # The value's type, and its register.
_ITEM_WORDS = 2  # The gradient's row, or 0 for None; and its variable, or 0 if it comes alone.
_COUNTER_WORDS = 6  # Its holder, its key, its type or dtype, `COUNTER_TYPES`' index, two registers.
_BATCH_WORDS = 3  # Its first row, its number of rows, and its layout.


_MOST_EXACT = 2**53


def _lists_hold(section: Any) -> bool:
    """An entry has a list, its length and its items."""
    at = 1
    while at < section[0]:
        items, length = section[at], section[at + 1]
        if o.list_size(items) != length:
            return False
        for k in range(length):
            if o.list_item(items, k) != section[at + 2 + k]:
                return False
        at += 2 + length
    return True


def _dicts_hold(section: Any, attributes: int) -> bool:
    """An entry has a dict, its length, and its keys, each with its value or 0 for any."""
    found_at = on_the_stack(3)
    found, at = pointer(found_at, np.int64), 1
    while at < section[0]:
        items, length = section[at] or attributes, section[at + 1]
        if o.dict_size(items) != length:
            return False
        found[0] = 0
        for k in range(at + 2, at + 2 + 2 * length, 2):
            o.dict_next(items, found_at, found_at + 8, found_at + 16)
            if found[1] != section[k] or (section[k + 1] and found[2] != section[k + 1]):
                return False
        at += 2 + 2 * length
    return True


def _read_given(section: Any, given: int, registers: Any) -> bool:
    if o.list_size(given) != section[0] // _GIVEN_WORDS:
        return False
    for at in range(1, section[0], _GIVEN_WORDS):
        value = o.list_item(given, at // _GIVEN_WORDS)
        if o.type_of(value) != section[at]:
            return False
        registers[section[at + 1]] = o.float_value(value)
    return True


def _read_gradients(script: Any, items: int, table: Any) -> bool:
    section = pointer(script[_ITEMS], np.int64)
    if o.tuple_size(items) != section[0] // _ITEM_WORDS:
        return False
    for at in range(1, section[0], _ITEM_WORDS):
        row, variable, item = section[at], section[at + 1], o.tuple_item(items, at // _ITEM_WORDS)
        if variable:
            if o.type_of(item) != script[_TUPLE] or o.tuple_size(item) != 2:
                return False
            if o.tuple_item(item, 1) != variable:
                return False
            item = o.tuple_item(item, 0)
        if row:
            table[row, t.OBJECTS + 1] = item
        elif item != script[_NONE]:
            return False
    return True


def _counter_value(holder: int, key: int, kind: int, index: int) -> Any:
    """NaN if the counter is no longer of its kind."""
    if key:
        scalar = o.dict_item(holder, key)
        return o.float_value(scalar) if o.type_of(scalar) == kind else np.nan
    if o.ndim_of(holder) or not o.has_dtype(holder, kind) or not o.flags_of(holder) & o.WRITEABLE:
        return np.nan
    if index == 0:
        return np.float64(pointer(o.data_of(holder), np.float32)[0])
    if index == 1:
        return pointer(o.data_of(holder), np.float64)[0]
    count = pointer(o.data_of(holder), np.int64)[0]
    return np.float64(count) if abs(count) < _MOST_EXACT else np.nan


def _read_counters(section: Any, registers: Any) -> bool:
    last = -1
    for at in range(1, section[0], _COUNTER_WORDS):
        value = _counter_value(section[at], section[at + 1], section[at + 2], section[at + 3])
        register = section[at + 4]
        if register != last:
            registers[register], last = value, register
        if value != registers[register]:
            return False
    return True


def _write_counters(section: Any, registers: Any) -> None:
    """The holders of one counter are given one scalar."""
    last, scalar = -1, 0
    for at in range(1, section[0], _COUNTER_WORDS):
        holder, key, index = section[at], section[at + 1], section[at + 3]
        value = registers[section[at + 5]]
        if key:
            if section[at + 4] != last:
                o.let_go(scalar)
                number = o.new_float(value)
                scalar, last = o.call_with(section[at + 2], number), section[at + 4]
                o.let_go(number)
            if scalar:
                o.set_dict_item(holder, key, scalar)
        elif index == 0:
            pointer(o.data_of(holder), np.float32)[0] = value
        elif index == 1:
            pointer(o.data_of(holder), np.float64)[0] = value
        else:
            pointer(o.data_of(holder), np.int64)[0] = value
    o.let_go(scalar)


def _replay(
    script_at: int, table: Any, attributes: int, items: int, given: int, most_threads: int
) -> int:
    """Take the step, and return its number of threads, or 0 if it was not taken."""
    script = pointer(script_at, np.int64)
    counters, batches = pointer(script[_COUNTERS], np.int64), pointer(script[_BATCHES], np.int64)
    registers = registers_of(script[_PROGRAM])
    if (
        script[_IS_BUSY]
        or not _dicts_hold(pointer(script[_DICTS], np.int64), attributes)
        or not _lists_hold(pointer(script[_LISTS], np.int64))
        or not _read_given(pointer(script[_GIVEN], np.int64), given, registers)
        or not _read_gradients(script, items, table)
        or not _read_counters(counters, registers)
        or not execute(script[_PROGRAM])
    ):
        return 0
    for at in range(1, batches[0], _BATCH_WORDS):
        if not fill(table, batches[at], batches[at + 1], batches[at + 2], script[_PROGRAM]):
            return 0
    if not disjoint(table):
        return 0
    threads = divide(table, most_threads)
    scratch = np.empty(table[0, t.SCRATCH], np.int64)
    _write_counters(counters, registers)
    script[_IS_BUSY] = 1
    thread = o.release_gil()
    take(table, script[_BOARD], scratch)
    o.take_gil(thread)
    script[_IS_BUSY] = 0
    return threads


_word = types.int64
_compiled = compile_function(_replay, _word(_word, _word[:, ::1], *[_word] * 4))


class Replay:
    def __init__(
        self, recording: Recording, attributes: dict[str, Any], variables: Sequence[object]
    ) -> None:
        """``attributes`` are the optimizer's. They come with each step, as keeping them would make
        a cycle. ``variables`` has, for each gradient, the variable that it comes with, or None."""
        #: Whatever the script points to.
        self._alive: list[object] = []
        self._threads = 1
        self._table = np.zeros((1 + len(recording.positions), t.COLUMNS), np.int64)
        batches = self._batches(recording)
        rows = {position: row for row, position in enumerate(recording.positions, 1)}
        items: list[int] = []
        for position, variable in enumerate(variables):
            items += rows.get(position, 0), 0 if variable is None else self._id(variable)
        given = [word for x in recording.given for word in (id(x.kind), x.register)]
        lists, dicts = self._snapshots(recording.watched, attributes)
        sections = lists, dicts, given, items, self._counters(recording), batches
        script = [self._address(np.array([1 + len(x), *x], np.int64)) for x in sections]
        script.append(self._address(assembled(recording.tape)))
        script += id(None), id(tuple), pool.board, 0
        self._script = self._address(np.array(script, np.int64))

    def __call__(
        self, attributes: dict[str, Any], items: tuple[object, ...], given: list[float]
    ) -> bool:
        """Whether the step was taken. ``items`` are the gradients, or their pairs."""
        if self._threads > 1:
            wake(min(self._threads, pool.count) - 1)
        self._threads = threads = _compiled(
            self._script, self._table, id(attributes), id(items), id(given), pool.count
        )
        return bool(threads)

    def _id(self, value: object) -> int:
        self._alive.append(value)
        return id(value)

    def _address(self, words: Array) -> int:
        self._alive.append(words)
        return words.ctypes.data

    def _batches(self, recording: Recording) -> list[int]:
        words: list[int] = []
        row = 1
        for batch in recording.batches:
            rules, dtype = tuple(rule for rule, _ in batch.step), batch.tensors[0][0].dtype
            if not ly.has_kernel(rules, dtype):
                raise NotRecordableError(f"{rules} have no kernel in {dtype}")
            layout = ly.layout(rules, dtype, coefficients(recording.tape, batch.step))
            words += row, len(batch.tensors), self._address(layout)
            for operands in batch.tensors:
                self._table[row, t.OBJECTS :][: len(operands)] = [*map(self._id, operands)]
                row += 1
        return words

    def _snapshots(
        self, watched: list[Watched], attributes: dict[str, Any]
    ) -> tuple[list[int], list[int]]:
        lists: list[int] = []
        dicts: list[int] = []
        for container, free in watched:
            if isinstance(container, list):
                lists += self._id(container), len(container), *map(self._id, container)
                continue
            dicts += 0 if container is attributes else self._id(container), len(container)
            for key, value in container.items():
                dicts += self._id(key), 0 if key in free else self._id(value)
        return lists, dicts

    def _counters(self, recording: Recording) -> list[int]:
        words: list[int] = []
        for counter in recording.counters:
            key, kind = 0, self._id(np.dtype(counter.kind))
            if counter.key is not None:
                key, kind = self._id(counter.key), id(counter.kind)
            registers = counter.before.register, counter.after.register
            for holder in counter.holders:
                words += self._id(holder), key, kind, COUNTER_TYPES.index(counter.kind), *registers
        return words
