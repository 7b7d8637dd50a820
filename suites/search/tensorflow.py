"""Draws whole programs of TensorFlow's, eager or in a graph: outputs, a loss and a step."""

from suites.search.expressions import MATRIX, SCALAR, VECTOR
from suites.search.tensorflow_flow import TensorFlowFlow
from suites.search.terms import Term, Type

_EAGER = """\
calls = []
{variables}
outputs = [<0>, <1>]
outputs = [tf.identity(x) for x in outputs]
optimizer = tf.compat.v1.train.FtrlOptimizer(0.5)
pairs = optimizer.compute_gradients(lambda: tf.reduce_sum(<2>) + u, [w, u])
optimizer.apply_gradients({edited})
result = outputs, [g for g, _ in pairs], w, u, c, len(calls)"""

_GRAPH = """\
with tf.Graph().as_default():
    {variables}
    fed = tf.compat.v1.placeholder('{dtype}', [3])
    outputs = [<0>, <1>]
    optimizer = tf.compat.v1.train.FtrlOptimizer(0.5)
    pairs = optimizer.compute_gradients(tf.reduce_sum(<2>) + u, [w, u])
    step = optimizer.apply_gradients({edited})
    gradients = [0 * w if g is None else g for g, _ in pairs]
    with tf.compat.v1.Session() as session:
        session.run(tf.compat.v1.global_variables_initializer())
        feed = {{fed: {fed}}}
        result = [session.run(x, feed) for x in (outputs, gradients, step, outputs, [w, u, c])]"""

#: What may be done to a gradient before it is applied. Some of these leave a sparse one sparse.
_EDITS = [
    "-g",
    "tf.clip_by_value(g, -0.75, 0.75)",
    "tf.multiply(g, 0.5)",
    "tf.identity(g)",
    "tf.cast(tf.cast(g, 'float64'), v.dtype)",
]


class TensorFlow(TensorFlowFlow):
    def program(self) -> Term:
        dtype = self.floats[0]
        scope = [("w", Type(dtype, MATRIX)), ("u", Type(dtype, SCALAR))]
        starts = [f"{name} = tf.Variable({self.array(type).template})" for name, type in scope]
        variables = "; ".join([*starts, f"c = tf.Variable(np.array(0, '{dtype}'))"])
        if self.graph:
            scope.append(("fed", Type(dtype, VECTOR)))
        outputs = [self.draw(self.type(), scope, 3), self.draw(self.type(), scope, 3, self.flow())]
        self._in_loss = True
        loss = self.draw(Type(dtype, self.random.choice([SCALAR, VECTOR])), scope, 3)
        if self.chance(0.4):
            rows = self.draw(Type(dtype, MATRIX), scope, 1)
            loss = Term("(tf.gather(<0>, 1) * 2 + <1>)", (rows, loss))
        edited = "pairs"
        if self.chance(0.3):
            edited = f"[({self.random.choice(_EDITS)}, v) for g, v in pairs if g is not None]"
        template = (_GRAPH if self.graph else _EAGER).format(
            variables=variables, dtype=dtype, fed=self.values(Type(dtype, VECTOR)), edited=edited
        )
        return Term(template, (*outputs, loss))
