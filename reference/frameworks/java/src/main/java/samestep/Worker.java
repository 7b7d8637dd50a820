package samestep;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedOutputStream;
import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.lang.reflect.Modifier;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.function.BiFunction;
import java.util.jar.JarEntry;
import java.util.jar.JarFile;
import java.util.stream.Collectors;
import org.tensorflow.TensorFlow;
import org.tensorflow.framework.optimizers.Optimizer;

/**
 * The process that holds TensorFlow Java: {@code java -jar worker.jar THREADS}.
 *
 * <p>It answers the requests of reference/worker.py, and like that worker it computes nothing.
 */
public final class Worker {
  private static final Map<String, BiFunction<Model, Case, Stepper>> STEPPERS =
      Map.of(
          "tfjava.optimizer", ApplyGradients::new,
          "tfjava.minimize", Minimize::new,
          "tfjava.gradients", ComputeGradients::new);

  private Worker() {}

  public static void main(String[] arguments) throws IOException {
    // Libraries print. Give them standard error, and keep the real output for the answers.
    OutputStream answers = new BufferedOutputStream(new FileOutputStream(FileDescriptor.out));
    System.setOut(System.err);
    int threads = Integer.parseInt(arguments[0]);
    for (Object request; (request = Codec.receive(System.in)) != null; ) {
      List<?> parts = (List<?>) request;
      Object answer;
      try {
        answer = Map.of("result", answer((String) parts.get(0), (Map<?, ?>) parts.get(1), threads));
      } catch (Exception | AssertionError | LinkageError error) {
        answer = Map.of("error", error.toString());
      }
      Codec.send(answers, answer);
    }
  }

  private static Object answer(String job, Map<?, ?> args, int threads) throws Exception {
    switch (job) {
      case "version":
        // Loads the native library, so that a broken install shows before the first case.
        TensorFlow.version();
        return version();
      case "inventory":
        return inventory();
      case "run":
        return run(new Case((Map<?, ?>) args.get("case")), threads);
      case "script":
        return script((String) args.get("source"));
      default:
        throw new UnsupportedOperationException("the Java worker has no job " + job);
    }
  }

  private static String version() throws IOException {
    String file = "/META-INF/maven/org.tensorflow/tensorflow-framework/pom.properties";
    Properties properties = new Properties();
    properties.load(Optimizer.class.getResourceAsStream(file));
    return properties.getProperty("version");
  }

  /** The ids of the optimizers in the library's jar. */
  private static List<String> inventory() throws Exception {
    Path file = Path.of(Optimizer.class.getProtectionDomain().getCodeSource().getLocation().toURI());
    List<String> ids = new ArrayList<>();
    try (JarFile jar = new JarFile(file.toFile())) {
      for (JarEntry entry : Collections.list(jar.entries())) {
        String name = entry.getName().replace('/', '.');
        if (name.startsWith(Optimizers.PACKAGE) && name.endsWith(".class")) {
          Class<?> kind = Class.forName(name.substring(0, name.lastIndexOf('.')));
          if (Optimizer.class.isAssignableFrom(kind) && !Modifier.isAbstract(kind.getModifiers())) {
            ids.add("tfjava." + kind.getSimpleName());
          }
        }
      }
    }
    Collections.sort(ids);
    return ids;
  }

  private static Object run(Case given, int threads) throws IOException {
    BiFunction<Model, Case, Stepper> stepper = STEPPERS.get(given.driver);
    if (stepper == null) {
      throw new UnsupportedOperationException("the Java worker has no driver " + given.driver);
    }
    try (Model model = new Model(given, threads)) {
      return new Trace(() -> stepper.apply(model, given), given).toData(version());
    }
  }

  /** The numbers that one of the audit's programs prints, when it is run as a reader would run it. */
  private static List<Double> script(String source) throws IOException, InterruptedException {
    Path file = Files.writeString(Files.createTempFile("samestep", ".java"), source);
    Path errors = Files.createTempFile("samestep", ".log");
    try {
      String java = Path.of(System.getProperty("java.home"), "bin", "java").toString();
      String cache = "-Dorg.bytedeco.javacpp.cachedir";
      Process program =
          new ProcessBuilder(
                  java,
                  cache + "=" + System.getProperty(cache.substring(2)),
                  "--class-path",
                  System.getProperty("java.class.path"),
                  file.toString())
              .redirectError(errors.toFile())
              .start();
      String printed = new String(program.getInputStream().readAllBytes(), UTF_8);
      if (program.waitFor() != 0) {
        throw new IOException("the program failed: " + Files.readString(errors));
      }
      return printed.lines().map(Double::valueOf).collect(Collectors.toList());
    } finally {
      Files.delete(file);
      Files.delete(errors);
    }
  }
}
