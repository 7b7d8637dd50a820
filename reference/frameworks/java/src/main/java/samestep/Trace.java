package samestep;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;

/** What a run of a case went through, as reference/trace.py describes it. */
final class Trace {
  private final List<Integer> steps = new ArrayList<>();
  private final Map<String, List<Array>> values = new LinkedHashMap<>();
  private String mode = "";
  private Map<String, Object> refusal;

  /** Runs a case to its end, or to the library's first error. */
  Trace(Supplier<Stepper> build, Case given) {
    Stepper stepper;
    try {
      stepper = build.get();
    } catch (RuntimeException error) {
      refuse(error, 0, false);
      return;
    }
    mode = stepper.mode();
    keep(0, stepper.state());
    for (int step = 1; step <= given.steps; step++) {
      try {
        stepper.step(given.feed(step));
      } catch (RuntimeException error) {
        refuse(error, step, hasChanged(stepper.state()));
        return;
      }
      keep(step, stepper.state());
    }
  }

  private void keep(int step, Map<String, Array> state) {
    steps.add(step);
    state.forEach((name, x) -> values.computeIfAbsent(name, key -> new ArrayList<>()).add(x));
  }

  private boolean hasChanged(Map<String, Array> state) {
    for (String name : values.keySet()) {
      List<Array> kept = values.get(name);
      if (!Arrays.equals(kept.get(kept.size() - 1).bytes, state.get(name).bytes)) {
        return true;
      }
    }
    return false;
  }

  private void refuse(RuntimeException error, int step, boolean wrote) {
    List<String> kinds = new ArrayList<>();
    for (Class<?> kind = error.getClass(); kind != null; kind = kind.getSuperclass()) {
      kinds.add(kind.getSimpleName());
    }
    refusal = new LinkedHashMap<>();
    refusal.put("step", step);
    refusal.put("kinds", kinds);
    refusal.put("message", String.valueOf(error.getMessage()));
    refusal.put("wrote", wrote);
  }

  Map<String, Object> toData(String version) {
    Map<String, Array> stacked = new LinkedHashMap<>();
    values.forEach((name, rows) -> stacked.put(name, Array.stack(rows)));
    Map<String, Object> data = new LinkedHashMap<>();
    data.put("steps", steps);
    data.put("values", stacked);
    data.put("mode", mode);
    data.put("refusal", refusal);
    data.put("version", version);
    return data;
  }
}
