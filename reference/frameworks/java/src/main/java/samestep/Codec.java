package samestep;

import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.gson.GsonBuilder;
import com.google.gson.JsonSerializer;
import com.google.gson.ToNumberPolicy;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;

/** The messages of reference/codec.py, as maps, lists, numbers, strings and arrays. */
final class Codec {
  private static final byte[] MARK = "\0step".getBytes(UTF_8);

  private Codec() {}

  /** The next message, or null if the other side has gone. */
  static Object receive(InputStream stream) throws IOException {
    byte[] head = stream.readNBytes(MARK.length + Long.BYTES);
    if (head.length < MARK.length + Long.BYTES) {
      return null;
    }
    long length = ByteBuffer.wrap(head).order(LITTLE_ENDIAN).getLong(MARK.length);
    byte[] message = stream.readNBytes(Math.toIntExact(length));
    int lineEnd = 0;
    while (message[lineEnd] != '\n') {
      lineEnd++;
    }
    Object data =
        new GsonBuilder()
            .setObjectToNumberStrategy(ToNumberPolicy.LONG_OR_DOUBLE)
            .create()
            .fromJson(new String(message, 0, lineEnd, UTF_8), Object.class);
    return withArrays(data, Arrays.copyOfRange(message, lineEnd + 1, message.length));
  }

  private static Object withArrays(Object data, byte[] elements) {
    if (data instanceof List) {
      return ((List<?>) data)
          .stream().map(item -> withArrays(item, elements)).collect(Collectors.toList());
    }
    if (!(data instanceof Map)) {
      return data;
    }
    Map<?, ?> map = (Map<?, ?>) data;
    if (map.containsKey("$array")) {
      List<?> entry = (List<?>) map.get("$array");
      String dtype = (String) entry.get(0);
      long[] shape = ((List<?>) entry.get(1)).stream().mapToLong(size -> (Long) size).toArray();
      int start = Math.toIntExact((Long) entry.get(2));
      int end = start + Array.byteCount(dtype, shape);
      return new Array(dtype, shape, Arrays.copyOfRange(elements, start, end));
    }
    Map<Object, Object> decoded = new LinkedHashMap<>();
    map.forEach((key, item) -> decoded.put(key, withArrays(item, elements)));
    return decoded;
  }

  static void send(OutputStream stream, Object data) throws IOException {
    ByteArrayOutputStream elements = new ByteArrayOutputStream();
    JsonSerializer<Array> arrays =
        (array, type, context) -> {
          List<Object> entry = List.of(array.dtype, array.shape, elements.size());
          elements.writeBytes(array.bytes);
          return context.serialize(Map.of("$array", entry));
        };
    String json =
        new GsonBuilder()
            .serializeNulls()
            .registerTypeAdapter(Array.class, arrays)
            .create()
            .toJson(data);
    byte[] line = (json + "\n").getBytes(UTF_8);
    ByteBuffer length = ByteBuffer.allocate(Long.BYTES).order(LITTLE_ENDIAN);
    stream.write(MARK);
    stream.write(length.putLong(line.length + elements.size()).array());
    stream.write(line);
    elements.writeTo(stream);
    stream.flush();
  }
}
