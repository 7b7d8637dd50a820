package samestep;

import java.lang.reflect.Field;
import java.lang.reflect.Modifier;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Collectors;
import org.tensorflow.Graph;
import org.tensorflow.GraphOperation;
import org.tensorflow.Operand;
import org.tensorflow.framework.optimizers.Nadam;
import org.tensorflow.framework.optimizers.Optimizer;
import org.tensorflow.op.Op;
import org.tensorflow.op.core.Variable;

/** Builds the library's optimizers, finds their state, and runs the ops that they make. */
final class Optimizers {
  static final String PACKAGE = Optimizer.class.getPackageName();

  private Optimizers() {}

  /** The constructor is the one that takes the arguments without a $, in their order. */
  static Optimizer create(Graph graph, String className, Map<String, Object> args) {
    List<Class<?>> types = new ArrayList<>(List.of(Graph.class));
    List<Object> values = new ArrayList<>(List.of(graph));
    for (String name : args.keySet()) {
      Object value = args.get(name);
      if (name.startsWith("$")) {
        continue;
      }
      if (value instanceof Number) {
        types.add(float.class);
        values.add(((Number) value).floatValue());
      } else {
        types.add(value instanceof Boolean ? boolean.class : String.class);
        values.add(value);
      }
    }
    return (Optimizer)
        Calls.unwrapped(
            () ->
                Class.forName(PACKAGE + "." + className)
                    .getConstructor(types.toArray(new Class<?>[0]))
                    .newInstance(values.toArray()));
  }

  /** What getSlot finds, among the names that the class publishes as constants. */
  static Map<String, Operand<?>> slots(Optimizer optimizer, Variable<?> variable) {
    Map<String, Operand<?>> slots = new TreeMap<>();
    for (Field field : optimizer.getClass().getFields()) {
      if (field.getType() == String.class && Modifier.isStatic(field.getModifiers())) {
        String name = (String) Calls.unwrapped(() -> field.get(null));
        optimizer.getSlot(variable.asOutput(), name).ifPresent(slot -> slots.put(name, slot));
      }
    }
    return slots;
  }

  /** Nadam keeps the product of its momenta in the last variable that it makes. */
  static Map<String, Operand<?>> sharedState(Optimizer optimizer, Model model) {
    Map<String, Operand<?>> state = new LinkedHashMap<>();
    if (optimizer instanceof Nadam) {
      for (GraphOperation operation : model.operations()) {
        if (operation.type().equals(Optimizer.VARIABLE_V2)) {
          state.put("mu_product", operation.output(0));
        }
      }
    }
    return state;
  }

  /**
   * The targets of each session run that a step takes.
   *
   * <p>Adam, Adamax and AdaGradDA leave the order of their counters and their updates open, so a
   * single run of their op may take either. With an order, all of the op's parts run in one of the
   * sequences that the graph allows: "as written" or "counters first".
   */
  static List<List<Op>> runs(Model model, Op step, Object order) {
    if (order == null) {
      return List.of(List.of(step));
    }
    Set<GraphOperation> parts = ((GraphOperation) step.op()).controlInputs();
    List<Op> before = new ArrayList<>();
    List<Op> updates = new ArrayList<>();
    List<Op> after = new ArrayList<>();
    for (GraphOperation operation : model.operations()) {
      if (!parts.contains(operation)) {
        continue;
      }
      if (operation.type().startsWith("Apply")) {
        updates.add(operation.output(0));
      } else {
        (updates.isEmpty() ? before : after).add(operation.output(0));
      }
    }
    List<List<Op>> runs =
        order.equals("counters first")
            ? List.of(before, after, updates)
            : List.of(before, updates, after);
    return runs.stream().filter(targets -> !targets.isEmpty()).collect(Collectors.toList());
  }

  static String mode(Object order) {
    return order == null ? "graph" : "graph, with its racing ops in a fixed order";
  }
}
