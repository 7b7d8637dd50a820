package samestep;

import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import org.tensorflow.ConcreteFunction;
import org.tensorflow.Operand;
import org.tensorflow.Signature;
import org.tensorflow.op.Ops;
import org.tensorflow.op.core.Placeholder;
import org.tensorflow.types.family.TType;

/** Builds a loss of suites/catalogue/tfjava_losses.py with the library's op builder. */
final class Expression {
  private static final Pattern SNAKE = Pattern.compile("_(.)");

  private final Ops tf;
  private final Map<String, Operand<?>> named;
  private final Class<? extends TType> type;

  private Expression(Ops tf, Map<String, Operand<?>> named, Class<? extends TType> type) {
    this.tf = tf;
    this.named = named;
    this.type = type;
  }

  /** A case's "$loss", in which a name is a variable or else a feed. */
  static Operand<?> of(Model model, Case given, Ops tf) {
    Map<String, Operand<?>> named = new LinkedHashMap<>();
    given.feed(1).forEach((name, array) -> named.put(name, model.placeholder(name, array)));
    // Taken of a variable itself, the gradient of square crashes the JVM, and that of pow fails.
    model.variables.forEach((name, variable) -> named.put(name, tf.identity(variable)));
    Class<? extends TType> type = given.start.values().iterator().next().type();
    return new Expression(tf, named, type).read(given.args.get("$loss"));
  }

  private Operand<?> read(Object expression) {
    if (expression instanceof String) {
      return named.get(expression);
    }
    if (expression instanceof Long) {
      return tf.constant(((Long) expression).intValue());
    }
    if (expression instanceof Number) {
      return tf.dtypes.cast(tf.constant(((Number) expression).doubleValue()), type);
    }
    List<?> parts = (List<?>) expression;
    if (!(parts.get(0) instanceof String)) {
      return tf.constant(parts.stream().mapToInt(size -> ((Long) size).intValue()).toArray());
    }
    String path = (String) parts.get(0);
    List<?> arguments = parts.subList(1, parts.size());
    if (path.equals("if_op")) {
      return branch(arguments);
    }
    List<Object> operands = new ArrayList<>();
    arguments.forEach(argument -> operands.add(read(argument)));
    String camelCase = SNAKE.matcher(path).replaceAll(found -> found.group(1).toUpperCase());
    return (Operand<?>) Calls.unwrapped(() -> call(camelCase, operands));
  }

  /** The method of Ops, such as "math.add", that takes these operands and perhaps options. */
  private Object call(String path, List<Object> operands) throws ReflectiveOperationException {
    String[] names = path.split("\\.");
    Object group = names.length == 1 ? tf : Ops.class.getField(names[0]).get(tf);
    for (Method method : group.getClass().getMethods()) {
      Class<?>[] types = method.getParameterTypes();
      int required = method.isVarArgs() ? types.length - 1 : types.length;
      if (method.getName().equals(names[names.length - 1]) && required == operands.size()) {
        List<Object> values = new ArrayList<>(operands);
        if (method.isVarArgs()) {
          values.add(java.lang.reflect.Array.newInstance(types[required].getComponentType(), 0));
        }
        return method.invoke(group, values.toArray());
      }
    }
    throw new NoSuchMethodException(path);
  }

  /** A condition and two branches. Each branch is a function of everything that has a name. */
  private Operand<?> branch(List<?> arguments) {
    try (ConcreteFunction then = function("then", arguments.get(1));
        ConcreteFunction otherwise = function("otherwise", arguments.get(2))) {
      Operand<?> condition = read(arguments.get(0));
      return tf.ifOp(condition, named.values(), List.of(type), then, otherwise).output().get(0);
    }
  }

  private ConcreteFunction function(String key, Object body) {
    return ConcreteFunction.create(
        inner -> {
          Signature.Builder signature = Signature.builder().key(key);
          Map<String, Operand<?>> parameters = new LinkedHashMap<>();
          named.forEach(
              (name, like) -> {
                parameters.put(name, inner.placeholder(like.type(), Placeholder.shape(like.shape())));
                signature.input(name, parameters.get(name));
              });
          Operand<?> result = new Expression(inner, parameters, type).read(body);
          return signature.output("result", result).build();
        });
  }
}
