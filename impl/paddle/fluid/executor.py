"""``fluid.Executor``."""

from collections.abc import Mapping, Sequence
from typing import TypeVar

import numpy as np

from impl.graph.executor import Run
from impl.graph.nodes import Node
from impl.operands import Array
from impl.paddle.fluid.framework import Data, Program, default_main_program

N = TypeVar("N", bound=Node)


class CPUPlace:
    pass


class Executor:
    def __init__(self, place: CPUPlace | None = None) -> None:
        if not isinstance(place, CPUPlace | None):
            raise TypeError(f"place must be a CPUPlace, not {type(place).__name__}")

    def run(
        self,
        program: Program | None = None,
        feed: Mapping[str, object] | None = None,
        fetch_list: Sequence[Node | str] | None = None,
    ) -> list[Array]:
        """Run every op of the program, and give the values that ``fetch_list`` has or names."""
        program = default_main_program() if program is None else program
        if not isinstance(program, Program):
            raise TypeError(f"program must be a Program, not {type(program).__name__}")
        if not isinstance(feed, Mapping | None):
            raise TypeError(f"feed must be a dict by name, not {type(feed).__name__}")
        listed = fetch_list if isinstance(fetch_list, list | tuple | None) else [fetch_list]
        fetches = [_found(program, x, "fetch_list", Node) for x in listed or ()]
        run = Run({_found(program, k, "feed", Data): x for k, x in (feed or {}).items()})
        for node in (*program.block, *fetches):
            for given in (node, *node.inputs):
                if isinstance(given, Data):
                    given.prepare(run)
        run.recording = any(node.is_gradient or node.holds_gradient for node in program.block)
        run.execute(program.block)
        return [np.asarray(run.fetched(x)) for x in fetches]

    def close(self) -> None: ...


def _found(program: Program, item: object, where: str, kind: type[N]) -> N:
    found = program.vars.get(item) if isinstance(item, str) else item
    if not isinstance(found, kind):
        error = ValueError if isinstance(item, str) else TypeError
        raise error(f"{where} has {item!r}, but the program has no such variable")
    return found
