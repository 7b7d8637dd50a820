"""A recipe or a curve as a framework's code. Each value in it has been read as a number."""

import hashlib
import re
from collections.abc import Mapping
from functools import partial

import jinja2

from impl.porting.forms import TINY_RATE, Form
from impl.records import Role
from suites.port.curves import PYTHON, WORDS, Curve, schedulers_of
from suites.port.recipe import Recipe
from suites.port.to_optax import Chain

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("suites.port"),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)


def _call(name: str, arguments: Mapping[str, object], *first: str) -> str:
    """A function's last line."""
    words = [*first, *(f"{key}={value!r}" for key, value in arguments.items())]
    if len(line := f"    return {name}({', '.join(words)})") <= 100:
        return line
    return "\n".join([f"    return {name}(", *(f"        {word}," for word in words), "    )"])


def _rendered(template: str, **values: object) -> str:
    """Keras finds a saved class by its registered name, so that has a digest of the class."""
    render = partial(_TEMPLATES.get_template(f"{template}.jinja").render, values)
    definition = render(digest="").partition("\ndef make_")[0]
    return render(digest=hashlib.sha256(definition.encode()).hexdigest()[:12])


def stock_arguments(recipe: Recipe) -> dict[str, object]:
    """An argument that leaves its part out is left out itself, where that is its default."""
    takes = recipe.kind.record.signature
    return {
        name: x
        for name, x in recipe.arguments.items()
        if name in takes
        and (x or takes[name].default)
        and (recipe.form.decay or name != recipe.kind.record.argument(Role.DECOUPLED))
    }


def of_optimizer(recipe: Recipe) -> str:
    op = recipe.kind.op
    return _rendered(
        recipe.kind.dialect,
        **vars(recipe),
        read=recipe.read,
        op=op,
        slots=recipe.kind.slots,
        hooked=recipe.hooked,
        uses={
            word
            for name, value, _ in recipe.before
            for word in (name, *re.findall(r"\b[a-z_]+", value))
        },
        tiny=TINY_RATE,
        made=partial(_call, "Ported" if recipe.hooked else op, stock_arguments(recipe)),
    )


def of_chain(chain: Chain, form: Form, nadam_base: float) -> str:
    return _rendered("optax", chain=chain, form=form, base=nadam_base)


def of_schedule(curve: Curve, dialect: str) -> str:
    stock = curve.stock(dialect)
    return _rendered(
        "schedule",
        dialect=dialect,
        module=schedulers_of(dialect)[0].dialect.module,
        stock=stock,
        formula=curve.formula(WORDS.get(dialect, PYTHON)),
        base=curve.base if stock else curve.base or 1.0,
        call=_call,
    )
