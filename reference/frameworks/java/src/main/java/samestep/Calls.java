package samestep;

import java.lang.reflect.InvocationTargetException;

/** Calls into the library by reflection. */
final class Calls {
  interface Call {
    Object make() throws ReflectiveOperationException;
  }

  private Calls() {}

  /** What the library throws passes through. A call that it lacks is the case's fault: an Error. */
  static Object unwrapped(Call call) {
    try {
      return call.make();
    } catch (InvocationTargetException error) {
      if (error.getCause() instanceof RuntimeException) {
        throw (RuntimeException) error.getCause();
      }
      throw new AssertionError(error.getCause());
    } catch (ReflectiveOperationException error) {
      throw new AssertionError(error);
    }
  }
}
