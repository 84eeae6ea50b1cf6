package org.cherijni;

import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;

/** Keeps the arguments of set-up calls for as long as a class is loaded. A global reference would keep the class. */
final class Anchors extends ClassValue<Queue<Object>> {
  private static final Anchors ALL = new Anchors();

  /** Called by the agent. */
  static void add(Class<?> anchor, Object kept) {
    ALL.get(anchor).add(kept);
  }

  @Override
  protected Queue<Object> computeValue(Class<?> anchor) {
    return new ConcurrentLinkedQueue<>();
  }
}
