"""How threads share a step. All of it is compiled, and runs without the GIL.

The caller posts its table on the process's one board, and helpers that are awake join in. Each
thread starts on a share of its own, which so stays in its cache from step to step, and then takes
what is left of the others'. A helper that starts late or loses its core holds up one unit at most.
No element is in two units, and a sparse row's repeats are all in one, so the result does not depend
on who did what.
"""

from functools import cache
from typing import Any

import numba
import numpy as np
from numba import types

from impl.engine.compiled import table as t
from impl.engine.compiled.driver import address_of, do_units
from impl.engine.compiled.jit import compile_function
from impl.engine.compiled.machine import call, exchange, fetch_add, load, pointer, yield_core
from impl.engine.threads import AWAKE, CLAIMS, INSIDE, JOINED, LINE, POSTED, SERIAL, TAKEN, pool

#: A helper looks for another step for this many turns, about 0.2 ms, and then sleeps. Waking it
#: takes as long as a step of 1e5 elements. It yields its core at each turn.
_TURNS, _LOOKS = 300, 200


def _drain(table: Any, board: Any, me: int) -> None:
    threads, units = table[0, t.THREADS], table[0, t.UNITS]
    for k in range(threads):
        owner, row = (me + k) % threads, 1
        while True:
            unit = fetch_add(board, CLAIMS + LINE * owner, 1)
            if unit >= (owner + 1) * units // threads:
                break
            row = do_units(table, row, unit, unit + 1)


def share(table: Any, board_at: int) -> None:
    """Do a table's units. If the board is another caller's, do them alone."""
    threads, units, board = table[0, t.THREADS], table[0, t.UNITS], pointer(board_at, np.int64)
    if threads == 1 or units <= 1 or exchange(board, TAKEN, 1):
        do_units(table, 1, 0, units)
        return
    for k in range(threads):
        board[CLAIMS + LINE * k] = k * units // threads
    board[JOINED] = 0
    exchange(board, POSTED, np.int64(table.ctypes.data))
    fetch_add(board, SERIAL, 1)
    _drain(table, board, 0)
    # A helper says that it is inside before it looks, so none can see the table after this.
    exchange(board, POSTED, 0)
    looks = 0
    while load(board, INSIDE):
        looks += 1
        if looks % (20 * _LOOKS) == 0:
            yield_core()
    exchange(board, TAKEN, 0)


def take(table: Any, board_at: int, scratch: Any) -> None:
    """Take a step. ``scratch`` has the words that the table asks for."""
    share(table, board_at)
    for i in range(1, len(table)):
        if table[i, t.OUTLINE]:
            row, words = address_of(table, i, 0), np.int64(scratch.ctypes.data)
            call(table[i, t.KERNEL], (row, words, board_at, table[0, t.THREADS]))


def _run(table: Any, board_at: int) -> None:
    """Take the step, unless it has been taken."""
    if not table[0, t.DONE]:
        take(table, board_at, np.empty(table[0, t.SCRATCH], np.int64))
        table[0, t.DONE] = 1


def _serve(board_at: int) -> None:
    """Help with step after step, until none has come for a while."""
    board = pointer(board_at, np.int64)
    fetch_add(board, AWAKE, 1)
    seen, idle = -1, 0
    while idle < _TURNS * _LOOKS:
        idle += 1
        serial = load(board, SERIAL)
        if serial != seen:
            seen = serial
            fetch_add(board, INSIDE, 1)
            address = load(board, POSTED)
            if address:
                words = pointer(address, np.int64)
                me = fetch_add(board, JOINED, 1) + 1
                if me < words[t.THREADS]:
                    _drain(numba.carray(words, (words[t.LENGTH], t.COLUMNS)), board, me)
                    idle = 0
            fetch_add(board, INSIDE, -1)
        elif idle % _LOOKS == 0:
            yield_core()
    fetch_add(board, AWAKE, -1)


run = compile_function(_run, types.void(types.int64[:, ::1], types.int64), nogil=True)


@cache
def helper_call() -> Any:
    """Compiled only once a step is worth a second thread."""
    return compile_function(_serve, types.void(types.int64), nogil=True)


def wake(helpers: int) -> None:
    """Wake up to this many helpers. It keeps no count that an interrupt could leave wrong.

    A helper between the queue and the board may be woken twice, and then only stays awake for
    longer.
    """
    if (asleep := helpers - pool.words.item(AWAKE)) > 0:
        serve, lacking = helper_call(), helpers - pool.grow(helpers)
        for _ in range(asleep - lacking - pool.jobs.qsize()):
            pool.jobs.put(serve)
