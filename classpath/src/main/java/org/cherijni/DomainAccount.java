package org.cherijni;

import java.lang.ref.Reference;
import java.lang.ref.ReferenceQueue;
import java.lang.ref.WeakReference;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.LongAdder;

/** What all the runs of one domain add to. */
final class DomainAccount {
  final LongAdder processorNanoseconds = new LongAdder();

  private final ThreadLocal<Visitor> visitors = ThreadLocal.withInitial(this::addVisitor);
  private final ReferenceQueue<Visitor> ended = new ReferenceQueue<>();
  private final Map<Reference<Visitor>, AtomicLong> callsByThread = new HashMap<>(); // Guarded by this.
  private long callsOfEndedThreads; // Guarded by this.

  /**
   * A thread that calls the domain. It counts its own calls, as an atomic addition would be a quarter of their cost.
   */
  record Visitor(DomainThread thread, AtomicLong calls) {
    void countCall() {
      calls.setOpaque(calls.getPlain() + 1);
    }
  }

  Visitor visitor() {
    return visitors.get();
  }

  synchronized long calls() {
    return callsOfEndedThreads + callsByThread.values().stream().mapToLong(AtomicLong::get).sum();
  }

  private synchronized Visitor addVisitor() {
    for (Reference<?> gone = ended.poll(); gone != null; gone = ended.poll()) {
      callsOfEndedThreads += callsByThread.remove(gone).get();
    }
    Visitor visitor = new Visitor(DomainThread.current(), new AtomicLong());
    callsByThread.put(new WeakReference<>(visitor, ended), visitor.calls());
    return visitor;
  }
}
