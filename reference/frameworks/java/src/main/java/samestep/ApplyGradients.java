package samestep;

import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.tensorflow.GraphOperation;
import org.tensorflow.Operand;
import org.tensorflow.Output;
import org.tensorflow.framework.optimizers.Optimizer;
import org.tensorflow.framework.optimizers.Optimizer.GradAndVar;
import org.tensorflow.op.Op;
import org.tensorflow.op.core.Variable;
import org.tensorflow.types.TFloat32;
import org.tensorflow.types.family.TType;

/**
 * An optimizer on the variable "var". The feeds are "grad" and, optionally, "learning_rate".
 *
 * <p>"$earlier_calls" asks for that many calls of applyGradients, with no variables, beforehand.
 */
final class ApplyGradients implements Stepper {
  private final Model model;
  private final Case given;
  private final Optimizer optimizer;
  private final Map<String, Operand<?>> shown;
  private List<List<Op>> runs;

  ApplyGradients(Model model, Case given) {
    this.model = model;
    this.given = given;
    String className = given.op.substring(given.op.lastIndexOf('.') + 1);
    optimizer = Optimizers.create(model.graph, className, given.args);
    shown = new LinkedHashMap<>(model.variables);
    for (long i = 0; i < (Long) given.args.getOrDefault("$earlier_calls", 0L); i++) {
      optimizer.applyGradients(List.of(), "earlier");
    }
  }

  @Override
  public void step(Map<String, Array> feed) {
    if (runs == null) {
      build(feed);
    }
    runs.forEach(targets -> model.run(targets, feed));
  }

  @SuppressWarnings("unchecked")
  private void build(Map<String, Array> feed) {
    Variable<TType> variable = (Variable<TType>) model.variables.get("var");
    Output<TType> gradient = (Output<TType>) model.placeholder("grad", feed.get("grad")).asOutput();
    int earlier = model.operations().size();
    Op step =
        optimizer.applyGradients(List.of(new GradAndVar<>(gradient, variable.asOutput())), "step");
    model.initialize();
    shown.putAll(Optimizers.slots(optimizer, variable));
    shown.putAll(Optimizers.sharedState(optimizer, model));
    runs = Optimizers.runs(model, step, given.args.get("$order"));
    if (feed.containsKey("learning_rate")) {
      List<GraphOperation> all = model.operations();
      model.inputs.put("learning_rate", learningRate(all.subList(earlier, all.size()), feed));
    }
  }

  /** The learning rate is final in Java, but the constant that holds it can be fed. */
  private Operand<?> learningRate(List<GraphOperation> operations, Map<String, Array> feed) {
    Number value = (Number) given.args.get("learning_rate");
    Map<String, Operand<?>> scalars = new LinkedHashMap<>();
    for (GraphOperation operation : operations) {
      if (operation.type().equals("Const") && TFloat32.class.equals(operation.output(0).type())) {
        scalars.put(operation.name(), operation.output(0));
      }
    }
    List<Operand<?>> found = new ArrayList<>();
    model
        .fetch(scalars, feed)
        .forEach(
            (name, held) -> {
              if (held.shape.length == 0 && held.firstFloat() == value.floatValue()) {
                found.add(scalars.get(name));
              }
            });
    if (found.size() != 1) {
      throw new AssertionError(found.size() + " constants hold the learning rate " + value);
    }
    return found.get(0);
  }

  @Override
  public Map<String, Array> state() {
    return model.fetch(shown, Map.of());
  }

  @Override
  public String mode() {
    return Optimizers.mode(given.args.get("$order"));
  }
}
