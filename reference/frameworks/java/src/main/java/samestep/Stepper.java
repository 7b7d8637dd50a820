package samestep;

import java.util.Map;

/** Drives one op through a case. The constructor of each makes the calls of step 0. */
interface Stepper {
  void step(Map<String, Array> feed);

  /** Everything that is compared, by name. A name may appear late, but never vanishes. */
  Map<String, Array> state();

  /** How the library ran, for the report. */
  default String mode() {
    return "graph";
  }
}
