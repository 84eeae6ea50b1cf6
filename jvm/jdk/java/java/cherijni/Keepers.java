package java.cherijni;

import java.nio.Buffer;

/**
 * A view's memory must last as long as anything that was made from the view. But a slice does not keep its parent
 * alive: it shares a buffer's attachment, or a segment's scope. So the agent watches that, and calls it the keeper.
 */
final class Keepers {
  /** Stands in for a buffer's attachment, and keeps alive all that the buffer's slices did before. */
  private record Attachment(Buffer buffer, Object original) {}

  private Keepers() {}

  /**
   * Called by the agent. Slices of a buffer that {@code wasView} may still show other memory, and keep their keeper.
   */
  static Object of(Object view, boolean wasView) throws Throwable {
    if (!(view instanceof Buffer buffer)) {
      return Segments.mortalScopeOf(view);
    }
    Class<?> type = buffer.isReadOnly() ? buffer.getClass().getSuperclass() : buffer.getClass();
    long field = Checks.UNSAFE.objectFieldOffset(type, "att");
    Object old = Checks.UNSAFE.getReference(buffer, field);
    if (old == null && !wasView) {
      return buffer;
    }
    Object keeper = new Attachment(buffer, old instanceof Attachment own && own.buffer == buffer ? own.original : old);
    Checks.UNSAFE.putReferenceVolatile(buffer, field, keeper);
    return keeper;
  }
}
