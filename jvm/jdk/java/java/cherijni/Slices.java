package java.cherijni;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;

/**
 * The native segments of one downcall. C may compare or subtract two pointers into one segment. So slices that overlap
 * or touch share one loan, which has no byte and no permission that none of them has.
 */
final class Slices {
  private record Slice(Object segment, int place) {
    long start() {
      return Segments.addressOf(segment);
    }

    long size() {
      return Segments.sizeOf(segment);
    }

    long end() {
      return start() + size();
    }

    boolean isReadOnly() {
      return Segments.isReadOnly(segment);
    }

    boolean sharesScopeWith(Slice other) {
      return Segments.scopeOf(segment) == Segments.scopeOf(other.segment);
    }

    // A pointer that a sandbox has chosen stays as it is.
    boolean isWithin(Slice outer) {
      return start() >= outer.start() && start() - outer.start() <= outer.size() - size()
          && (sharesScopeWith(outer) || !Linking.isSandboxes(segment))
          && (size() == 0 || isReadOnly() || !outer.isReadOnly());
    }
  }

  private static final int NO_PLACE = -1;
  private static final Comparator<Slice> BY_START = Comparator.comparingLong(Slice::start);
  private static final Comparator<Slice> LARGEST_FIRST = Comparator.comparingLong(Slice::size).reversed();

  private final ForeignSandbox sandbox;
  private final List<Slice> slices = new ArrayList<>(0);

  Slices(ForeignSandbox sandbox) {
    this.sandbox = sandbox;
  }

  void add(Object segment, int place) {
    slices.add(new Slice(segment, place));
  }

  /** Puts each one's pointer in its place. The largest is lent first, and one within it shares that. */
  void store(long[] words) throws Throwable {
    if (sandbox.isCapability && slices.size() > 1) { // A binary sandbox keeps an allocation's loans in their places.
      slices.sort(BY_START);
      addUnions(false);
      addUnions(true);
    }
    slices.sort(LARGEST_FIRST);
    long[] pointers = new long[slices.size()];
    for (int index = 0; index < pointers.length; index++) {
      Slice slice = slices.get(index);
      int outer = 0;
      while (outer < index && !(slice.isWithin(slices.get(outer)) && sandbox.mustBorrow(slices.get(outer).segment))) {
        outer++;
      }
      pointers[index] = outer == index ? sandbox.pointerTo(slice.segment)
                                       : pointers[outer] + (slice.start() - slices.get(outer).start());
      if (slice.place != NO_PLACE) {
        words[slice.place] = pointers[index];
      }
    }
  }

  private void addUnions(boolean areReadOnly) throws Throwable {
    Slice run = null;
    for (int index = 0, count = slices.size(); index < count; index++) {
      Slice next = slices.get(index);
      if (next.place == NO_PLACE || next.isReadOnly() != areReadOnly || !sandbox.mustBorrow(next.segment)) {
        continue;
      }
      if (run == null || !canJoin(run, next)) {
        run = next;
      } else if (next.end() > run.end()) {
        Object union = Foreign.segment(0, 0);
        Segments.show(union, run.start(), next.end() - run.start(), areReadOnly);
        Segments.setScope(union, Segments.scopeOf(run.segment));
        run = new Slice(union, NO_PLACE);
        slices.add(run);
      }
    }
  }

  // Two allocations stay apart, even if they touch.
  private static boolean canJoin(Slice run, Slice next) {
    long size = Math.max(run.end(), next.end()) - run.start();
    return next.start() <= run.end() && next.size() <= Segments.LARGEST_LOAN && size <= Segments.LARGEST_LOAN
        && next.sharesScopeWith(run) && Agent.isTracked(run.start(), size);
  }
}
