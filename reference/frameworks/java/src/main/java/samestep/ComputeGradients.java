package samestep;

import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.tensorflow.Operand;
import org.tensorflow.framework.optimizers.GradientDescent;
import org.tensorflow.framework.optimizers.Optimizer;
import org.tensorflow.framework.optimizers.Optimizer.GradAndVar;
import org.tensorflow.op.Op;
import org.tensorflow.types.family.TType;

/** The expression "$loss" and its gradients. A feed with a variable's name is its new value. */
final class ComputeGradients implements Stepper {
  private final Model model;
  private final List<Op> assignments = new ArrayList<>();
  private final Map<String, Operand<?>> wanted = new LinkedHashMap<>();
  private Map<String, Array> results = Map.of();

  @SuppressWarnings("unchecked")
  ComputeGradients(Model model, Case given) {
    this.model = model;
    Optimizer optimizer = new GradientDescent(model.graph);
    Operand<?> loss = Expression.of(model, given, optimizer.getTF());
    wanted.put("loss", loss);
    for (GradAndVar<?> pair : optimizer.computeGradients(loss)) {
      // A closed output is Java's way to say that there is no gradient.
      if (!pair.getGradient().isClosed()) {
        wanted.put("gradient/" + pair.getVariable().op().name(), pair.getGradient());
      }
    }
    model.variables.forEach(
        (name, variable) -> {
          Operand<TType> value = (Operand<TType>) model.inputs.get(name);
          assignments.add(model.tf.assign((Operand<TType>) variable, value));
        });
  }

  @Override
  public void step(Map<String, Array> feed) {
    model.run(assignments, feed);
    results = model.fetch(wanted, feed);
  }

  @Override
  public Map<String, Array> state() {
    Map<String, Array> state = model.fetch(model.variables, Map.of());
    state.putAll(results);
    return state;
  }
}
