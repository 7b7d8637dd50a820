package samestep;

import java.util.LinkedHashMap;
import java.util.Map;

/** A case, as reference/case.py describes it. */
final class Case {
  final String op;
  final String driver;
  final int steps;
  final Map<String, Object> args;
  final Map<String, Array> start;
  final Map<String, Array> feeds;

  @SuppressWarnings("unchecked")
  Case(Map<?, ?> data) {
    op = (String) data.get("op");
    driver = (String) data.get("driver");
    steps = Math.toIntExact((Long) data.get("steps"));
    args = (Map<String, Object>) data.get("args");
    start = (Map<String, Array>) data.get("start");
    feeds = (Map<String, Array>) data.get("feeds");
  }

  /** The inputs of a step, counted from 1. */
  Map<String, Array> feed(int step) {
    Map<String, Array> feed = new LinkedHashMap<>();
    feeds.forEach((name, values) -> feed.put(name, values.row(step - 1)));
    return feed;
  }
}
