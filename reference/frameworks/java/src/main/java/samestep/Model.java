package samestep;

import java.util.ArrayList;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.tensorflow.Graph;
import org.tensorflow.GraphOperation;
import org.tensorflow.Operand;
import org.tensorflow.Result;
import org.tensorflow.Session;
import org.tensorflow.Tensor;
import org.tensorflow.ndarray.Shape;
import org.tensorflow.op.Op;
import org.tensorflow.op.Ops;
import org.tensorflow.op.core.Placeholder;
import org.tensorflow.op.core.Variable;
import org.tensorflow.proto.ConfigProto;
import org.tensorflow.types.family.TType;

/** A graph with a variable for each array that a case starts from, and its session. */
final class Model implements AutoCloseable {
  final Graph graph = new Graph();
  final Ops tf = Ops.create(graph);
  final Map<String, Variable<?>> variables = new LinkedHashMap<>();

  /** Where each of the case's feeds goes. */
  final Map<String, Operand<?>> inputs = new LinkedHashMap<>();

  private final Session session;

  Model(Case given, int threads) {
    given.start.forEach(
        (name, array) -> {
          try (TType tensor = array.toTensor()) {
            variables.put(name, tf.withName(name).variable(tf.constantOf(tensor)));
          }
        });
    ConfigProto config = ConfigProto.newBuilder().setIntraOpParallelismThreads(threads).build();
    session = new Session(graph, config);
  }

  /** The input for a feed whose steps have this dtype and shape. */
  Operand<?> placeholder(String name, Array like) {
    return inputs.computeIfAbsent(
        name, key -> tf.placeholder(like.type(), Placeholder.shape(Shape.of(like.shape))));
  }

  /** The graph's operations, in the order in which they were made. */
  List<GraphOperation> operations() {
    List<GraphOperation> all = new ArrayList<>();
    graph.operations().forEachRemaining(all::add);
    return all;
  }

  /** Gives the variables that were made since the last call their starting values. */
  void initialize() {
    session.initialize();
  }

  Map<String, Array> fetch(Map<String, ? extends Operand<?>> wanted, Map<String, Array> feed) {
    return run(List.of(), wanted, feed);
  }

  void run(Collection<? extends Op> targets, Map<String, Array> feed) {
    run(targets, Map.of(), feed);
  }

  private Map<String, Array> run(
      Collection<? extends Op> targets,
      Map<String, ? extends Operand<?>> wanted,
      Map<String, Array> feed) {
    Session.Runner runner = session.runner();
    targets.forEach(runner::addTarget);
    wanted.values().forEach(runner::fetch);
    List<Tensor> fed = new ArrayList<>();
    for (String name : inputs.keySet()) {
      if (feed.containsKey(name)) {
        Tensor tensor = feed.get(name).toTensor();
        fed.add(tensor);
        runner.feed(inputs.get(name), tensor);
      }
    }
    try (Result result = runner.run()) {
      Map<String, Array> values = new LinkedHashMap<>();
      for (String name : wanted.keySet()) {
        values.put(name, Array.of(result.get(values.size())));
      }
      return values;
    } finally {
      fed.forEach(Tensor::close);
    }
  }

  @Override
  public void close() {
    session.close();
    graph.close();
  }
}
