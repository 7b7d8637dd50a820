"""A few lines that show one difference, with the library alone. Each prints one number."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from reference.optimizers.protocol import Group
from suites.check.survey.subject import Style, Subject
from suites.core.log import Log
from suites.core.spec import Settings

_NUMPY = "import numpy as np"


class Wave(NamedTuple):
    """Gradients that take one line: ``scale * cos(pace * step + the element's index)``."""

    scale: float
    pace: int

    def source(self, cos: str, index: str) -> str:
        turned = f"{cos}({'step + ' * self.pace}{index})"
        return turned if self.scale == 1 else f"{self.scale:g} * {turned}"


@dataclass(frozen=True)
class Run:
    """What a script does. All of its settings have the library's own names."""

    subject: Subject
    #: Its weights all start alike, and its gradients are the wave's.
    log: Log
    wave: Wave
    arguments: Settings
    groups: list[Group]
    changes: dict[int, Settings]
    #: The tensor and the element to print: of the weights, or else of the last gradient.
    tensor: int = 0
    element: int = 0
    prints_gradient: bool = False

    @property
    def start(self) -> float:
        return float(self.log.params[0, 0])

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        return list(self.log.shapes)

    @property
    def loop(self) -> str:
        return f"for step in range({len(self.log.grads)}):"

    def call(self, *first: str, **changes: object) -> str:
        arguments = self.arguments | self.subject.fixed | changes
        listed = [*first, *(f"{name}={value!r}" for name, value in arguments.items())]
        return f"{'make' if self.subject.glue else self.subject.path}({', '.join(listed)})"

    def changing(self, assignment: str) -> Iterator[str]:
        for step, settings in self.changes.items():
            if step < len(self.log.grads):
                yield f"    if step == {step}:"
                for name, value in settings.items():
                    yield "        " + assignment.format(name=name, value=repr(value))

    def skipping(self, removal: str) -> Iterator[str]:
        absent = [(t, i) for t, i in sorted(self.log.course.absent) if t < len(self.log.grads)]
        for tensor in sorted({i for _, i in absent}):
            yield f"    if step in {[t for t, i in absent if i == tensor]}:"
            yield "        " + removal.format(tensor)

    def opening(self, *imports: str) -> Iterator[str]:
        if self.subject.environment:
            yield from ("import os", f"os.environ.update({dict(self.subject.environment)})")
        yield from (line for line in imports if line not in self.subject.glue)
        yield from (f"import {self.subject.module}", self.subject.glue)

    def gradient(self) -> Iterator[str]:
        yield "def gradient(step, shape):"
        yield "    index = np.arange(np.prod(shape, dtype=int)).reshape(shape)"
        yield f"    return np.array({self.wave.source('np.cos', 'index')}, 'float32')"
        yield ""


def _in_groups(groups: list[Group]) -> str:
    def written(group: Group) -> str:
        members = ", ".join(f"params[{i}]" for i in group.positions)
        own = "".join(f", {name}={value!r}" for name, value in group.settings.items())
        return f"dict(params=[{members}]{own})"

    return f"[{', '.join(map(written, groups))}]" if groups else "params"


def _torch(run: Run) -> Iterator[str]:
    course, transposed = run.log.course, ".t().contiguous().t()"
    new = f"optimizer = {run.call(_in_groups(run.groups))}"
    weight = f"torch.full(shape, {run.start}){transposed if course.transposed_weights else ''}"
    yield from run.opening(_NUMPY, "import torch")
    yield from run.gradient()
    yield f"params = [torch.nn.Parameter({weight}) for shape in {run.shapes}]"
    yield from (new, run.loop)
    if course.resumes:
        yield f"    if step in {sorted(course.resumes)}:"
        yield "        saved = optimizer.state_dict()"
        yield f"        {new}"
        yield "        optimizer.load_state_dict(saved)"
    yield from run.changing("optimizer.param_groups[0]['{name}'] = {value}")
    yield "    for w in params:"
    layout = transposed if run.log.transposed else ""
    yield f"        w.grad = torch.tensor(gradient(step, w.shape)){layout}"
    yield from run.skipping("params[{}].grad = None")
    yield "    optimizer.step()"
    shown = f"params[{run.tensor}]{'.grad' if run.prints_gradient else ''}"
    yield f"print({shown}.flatten()[{run.element}].item())"


def _optax(run: Run) -> Iterator[str]:
    yield from run.opening(_NUMPY)
    yield from run.gradient()
    yield f"params = [np.full(shape, {run.start}, 'float32') for shape in {run.shapes}]"
    yield from (f"optimizer = {run.call()}", "state = optimizer.init(params)", run.loop)
    for step, settings in run.changes.items():
        yield from (f"    if step == {step}:", f"        optimizer = {run.call(**settings)}")
    yield "    grads = [gradient(step, w.shape) for w in params]"
    yield "    updates, state = optimizer.update(grads, state, params)"
    yield "    params = optax.apply_updates(params, updates)"
    yield f"print(params[{run.tensor}].flatten()[{run.element}].item())"


def _mlx(run: Run) -> Iterator[str]:
    yield from run.opening(_NUMPY, "import mlx.core as mx")
    yield from run.gradient()
    yield f"params = {{str(i): mx.full(x, {run.start}) for i, x in enumerate({run.shapes})}}"
    yield from (f"optimizer = {run.call()}", "optimizer.init(params)", run.loop)
    yield from run.changing("optimizer.{name} = {value}")
    yield "    grads = {name: mx.array(gradient(step, w.shape)) for name, w in params.items()}"
    yield from run.skipping("del grads['{}']")
    yield "    params |= optimizer.apply_gradients(grads, params)"
    yield f"print(params['{run.tensor}'].flatten()[{run.element}].item())"


def _keras(run: Run) -> Iterator[str]:
    yield from run.opening(_NUMPY, "import tensorflow as tf")
    yield from run.gradient()
    yield f"params = [tf.Variable(tf.fill(shape, {run.start})) for shape in {run.shapes}]"
    yield from (f"optimizer = {run.call()}", run.loop)
    yield from run.changing("optimizer.{name} = {value}")
    yield "    grads = [tf.constant(gradient(step, tuple(w.shape))) for w in params]"
    if rows := run.log.course.rows:
        yield f"    grads = [tf.IndexedSlices(grads[0], tf.constant({rows[0]}), {run.shapes[0]})]"
    yield from run.skipping("grads[{}] = None")
    yield "    optimizer.apply_gradients(zip(grads, params))"
    yield f"print(params[{run.tensor}].numpy().flatten()[{run.element}].item())"


def _function(run: Run) -> Iterator[str]:
    yield from run.opening(_NUMPY)
    yield from run.gradient()
    yield f"w = np.full({run.shapes[0]}, {run.start}, 'float32')"
    yield from (f"update = {run.call('[w]')}", run.loop)
    yield "    w = update(w, gradient(step, w.shape))"
    yield f"print(w.flatten()[{run.element}].item())"


def _scheduler(run: Run) -> Iterator[str]:
    is_told = run.subject.style is Style.TIMM_SCHEDULER
    yield from run.opening("import torch")
    yield f"optimizer = torch.optim.SGD([torch.zeros(1)], lr={run.log.settings['lr']})"
    yield f"scheduler = {run.call('optimizer')}"
    if len(run.log.grads):
        yield from (run.loop, "    optimizer.step()")
        yield f"    scheduler.step({'step + 1' if is_told else ''})"
    yield "print(optimizer.param_groups[0]['lr'])"


def _schedule(run: Run) -> Iterator[str]:
    yield from run.opening()
    yield from (f"schedule = {run.call()}", f"print(float(schedule({len(run.log.grads)})))")


def _javascript(run: Run) -> Iterator[str]:
    arguments = ", ".join(json.dumps(run.arguments[name]) for name in run.subject.positional)
    yield 'const tf = require("@tensorflow/tfjs-core");'
    yield from ('require("@tensorflow/tfjs-backend-cpu");', "")
    yield f"const w = tf.variable(tf.fill([{run.log.width}], {run.start}));"
    yield f"const optimizer = tf.train.{run.subject.path.rpartition('.')[2]}({arguments});"
    yield f"for (let step = 0; step < {len(run.log.grads)}; step++) {{"
    values = f"Array.from({{ length: w.size }}, (_, i) => {run.wave.source('Math.cos', 'i')})"
    yield f"  optimizer.applyGradients({{ [w.name]: tf.tensor({values}) }});"
    yield from ("}", f"console.log(w.dataSync()[{run.element}]);")


_WRITERS: dict[Style, Callable[[Run], Iterator[str]]] = {
    Style.TORCH: _torch,
    Style.OPTAX: _optax,
    Style.MLX: _mlx,
    Style.KERAS: _keras,
    Style.FUNCTION: _function,
    Style.SCHEDULER: _scheduler,
    Style.TIMM_SCHEDULER: _scheduler,
    Style.SCHEDULE: _schedule,
    Style.JAVASCRIPT: _javascript,
}


def script(run: Run) -> str:
    """A style leaves out what it cannot write, so the script must be run before it is trusted."""
    return "\n".join(_WRITERS[run.subject.style](run))
