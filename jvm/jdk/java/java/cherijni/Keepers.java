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
    long field = attachmentField(buffer);
    Object old = Checks.UNSAFE.getReference(buffer, field);
    if (old == null && !wasView) {
      return buffer;
    }
    Object keeper = new Attachment(buffer, old instanceof Attachment own && own.buffer == buffer ? own.original : old);
    Checks.UNSAFE.putReferenceVolatile(buffer, field, keeper);
    return keeper;
  }

  /** Whether NewDirectByteBuffer made it, in a sandbox. Its keeper is then a token: see resources/exports.h. */
  static boolean isExport(Buffer buffer) {
    return buffer.isDirect() && Checks.UNSAFE.getReference(buffer, attachmentField(buffer)) instanceof long[];
  }

  private static long attachmentField(Buffer buffer) {
    Class<?> type = buffer.isReadOnly() ? buffer.getClass().getSuperclass() : buffer.getClass();
    return Checks.UNSAFE.objectFieldOffset(type, "att");
  }
}
