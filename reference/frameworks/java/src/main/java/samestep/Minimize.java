package samestep;

import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.tensorflow.Operand;
import org.tensorflow.framework.optimizers.Optimizer;
import org.tensorflow.op.Op;
import org.tensorflow.op.core.Variable;

/**
 * Trains the expression "$loss" with minimize, under the optimizer "$class".
 *
 * <p>The state has each slot under createName's name for it, and the other names as entries.
 */
final class Minimize implements Stepper {
  private final Model model;
  private final Object order;
  private final List<List<Op>> runs;
  private final Map<String, Operand<?>> shown;
  private final Map<String, Array> names = new LinkedHashMap<>();

  Minimize(Model model, Case given) {
    this.model = model;
    order = given.args.get("$order");
    Optimizer optimizer =
        Optimizers.create(model.graph, (String) given.args.get("$class"), given.args);
    Operand<?> loss = Expression.of(model, given, optimizer.getTF());
    String name = (String) given.args.get("$op_name");
    Op step = name == null ? optimizer.minimize(loss) : optimizer.minimize(loss, name);
    model.initialize();
    runs = Optimizers.runs(model, step, order);

    shown = new LinkedHashMap<>(model.variables);
    for (Variable<?> variable : model.variables.values()) {
      Optimizers.slots(optimizer, variable)
          .forEach((slot, x) -> shown.put(Optimizer.createName(variable.asOutput(), slot), x));
    }
    shown.putAll(Optimizers.sharedState(optimizer, model));
    names.put("the optimizer's name is " + optimizer.getOptimizerName(), Array.TRUE);
    names.put("the op's name is " + step.op().name(), Array.TRUE);
  }

  @Override
  public void step(Map<String, Array> feed) {
    runs.forEach(targets -> model.run(targets, feed));
  }

  @Override
  public Map<String, Array> state() {
    Map<String, Array> state = model.fetch(shown, Map.of());
    state.putAll(names);
    return state;
  }

  @Override
  public String mode() {
    return Optimizers.mode(order);
  }
}
