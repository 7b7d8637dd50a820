package samestep;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import org.tensorflow.Tensor;
import org.tensorflow.ndarray.Shape;
import org.tensorflow.ndarray.buffer.DataBuffers;
import org.tensorflow.types.TBfloat16;
import org.tensorflow.types.TBool;
import org.tensorflow.types.TFloat16;
import org.tensorflow.types.TFloat32;
import org.tensorflow.types.TFloat64;
import org.tensorflow.types.TInt32;
import org.tensorflow.types.TInt64;
import org.tensorflow.types.family.TType;

/** A NumPy array as a message holds it: little-endian elements in C order. */
final class Array {
  private static final Map<String, Class<? extends TType>> TYPES =
      Map.of(
          "bfloat16", TBfloat16.class,
          "<f2", TFloat16.class,
          "<f4", TFloat32.class,
          "<f8", TFloat64.class,
          "<i4", TInt32.class,
          "<i8", TInt64.class,
          "|b1", TBool.class);

  /** An entry of a state that says everything by its name. */
  static final Array TRUE = new Array("|b1", new long[0], new byte[] {1});

  final String dtype;
  final long[] shape;
  final byte[] bytes;

  Array(String dtype, long[] shape, byte[] bytes) {
    this.dtype = dtype;
    this.shape = shape;
    this.bytes = bytes;
  }

  static int byteCount(String dtype, long[] shape) {
    int width = dtype.equals("bfloat16") ? 2 : Integer.parseInt(dtype.substring(2));
    return width * (int) Shape.of(shape).size();
  }

  static Array of(Tensor tensor) {
    String dtype =
        TYPES.keySet().stream().filter(key -> TYPES.get(key).isInstance(tensor)).findAny().get();
    byte[] bytes = new byte[(int) tensor.numBytes()];
    tensor.asRawTensor().data().read(bytes);
    return new Array(dtype, tensor.shape().asArray(), bytes);
  }

  /** Arrays of one shape, joined along a new first axis. */
  static Array stack(List<Array> rows) {
    Array first = rows.get(0);
    ByteBuffer all = ByteBuffer.allocate(rows.size() * first.bytes.length);
    rows.forEach(row -> all.put(row.bytes));
    return new Array(first.dtype, Shape.of(first.shape).prepend(rows.size()).asArray(), all.array());
  }

  Array row(int index) {
    int size = bytes.length / (int) shape[0];
    return new Array(
        dtype,
        Arrays.copyOfRange(shape, 1, shape.length),
        Arrays.copyOfRange(bytes, index * size, (index + 1) * size));
  }

  float firstFloat() {
    return ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN).getFloat();
  }

  Class<? extends TType> type() {
    return TYPES.get(dtype);
  }

  TType toTensor() {
    return Tensor.of(type(), Shape.of(shape), DataBuffers.of(bytes));
  }
}
