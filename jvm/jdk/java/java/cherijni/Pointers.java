package java.cherijni;

import java.util.function.Consumer;

/**
 * The checks on segments from JDK 22 on. They go by a segment's {@link Origin}, so they hold in any class. In a Java
 * half, an address of no known origin is taken to be its sandbox's.
 */
final class Pointers {
  private record Cleanup(int half, Origin source, Consumer<Object> action) implements Consumer<Object> {
    @Override
    public void accept(Object segment) {
      try {
        confine(half, source, segment, true);
      } catch (Throwable failure) {
        throw failure instanceof RuntimeException thrown ? thrown : new IllegalStateException(failure);
      }
      action.accept(segment);
    }
  }

  private Pointers() {}

  /** {@code segment} is what {@code original.reinterpret} has made. */
  static Object reinterpreted(int half, Object segment, Object original) throws Throwable {
    long size = Segments.sizeOf(original);
    Origin origin = Origin.of(original);
    if (origin == null && size != 0 && Segments.sizeOf(segment) <= size) {
      return segment;
    }
    return confine(half, sourceOf(half, original), segment, false);
  }

  @SuppressWarnings("unchecked")
  static Object cleanup(int half, Object action, Object original) throws Throwable {
    if (action == null || !Segments.isNative(original)) {
      return action;
    }
    Origin source = sourceOf(half, original);
    if (source != null && source.life != null) { // The action must not keep an automatic arena alive.
      long displacement = source.displacement;
      source = new Origin(source.sandbox, null, null);
      source.displacement = displacement;
    }
    return new Cleanup(half, source, (Consumer<Object>) action);
  }

  // Null if nothing is known of it.
  private static Origin sourceOf(int half, Object segment) throws Throwable {
    Origin origin = Origin.of(segment);
    if (origin != null) {
      return origin;
    }
    long address = Segments.addressOf(segment);
    ForeignSandbox sandbox = sandboxAt(half, address);
    if (sandbox != null) {
      return sandbox.origin;
    }
    sandbox = Regions.ofHalf(half);
    if (sandbox != null && Agent.symbolAt(address) != null) {
      return Origin.JVM;
    }
    return sandbox != null && sandbox.isCapability && Segments.sizeOf(segment) == 0 ? sandbox.origin : null;
  }

  // A half may have a pool that no sandbox sees.
  private static ForeignSandbox sandboxAt(int half, long address) {
    return half != Site.NO_HALF && !Bounds.areChecked(half) && Bounds.isInOwnPool(half, address) ? null
                                                                                                 : Regions.at(address);
  }

  private static Object confine(int half, Origin source, Object segment, boolean isOnlyRead) throws Throwable {
    if (source == null) {
      return half == Site.NO_HALF ? segment : Segments.confine(half, segment, isOnlyRead);
    }
    return source.sandbox == null
        ? Origin.trust(segment)
        : source.sandbox.confine(segment, Segments.addressOf(segment) + source.displacement, isOnlyRead);
  }

  // Whose the pointers are that this memory holds at `offset`, or anywhere if that is negative. Null if nothing is
  // known of it.
  private static Origin writerOf(int half, Object memory, long offset) throws Throwable {
    Origin origin = Origin.of(memory);
    if (origin != null && origin.sandbox != null) {
      return origin.sandbox.origin;
    }
    long address = Segments.addressOf(memory);
    ForeignSandbox own = Regions.ofHalf(half);
    ForeignSandbox sandbox = offset < 0 ? Marks.WRITTEN.find(memory) : Marks.WRITTEN.find(memory, offset, Long.BYTES);
    if (sandbox == null) {
      sandbox = own != null && own.isCapability && Regions.isInPool(address) ? own : sandboxAt(half, address);
    }
    if (sandbox == null && origin == null) {
      sandbox = own;
    }
    return sandbox != null ? sandbox.origin : origin;
  }

  /** {@code value} has just been read from {@code memory}. {@code offset} is negative if it is not known. */
  static Object loaded(int half, Object value, Object memory, long offset) throws Throwable {
    return Segments.isNative(value) ? confine(half, writerOf(half, memory, offset), value, true) : value;
  }

  /** Gives what to store in its place. {@code memory} is null if it is about to be allocated. */
  static Object stored(int half, Object value, Object memory) throws Throwable {
    if (Segments.addressOf(value) == 0) {
      return value;
    }
    Origin reader = memory != null ? writerOf(half, memory, -1) : null;
    ForeignSandbox sandbox = reader != null ? reader.sandbox : Regions.ofHalf(half);
    Origin origin = Origin.of(value);
    sandbox = sandbox != null || origin == null ? sandbox : origin.sandbox;
    long pointer = sandbox == null ? 0 : sandbox.pointerToStore(value);
    if (sandbox == null || pointer == Segments.addressOf(value) && !Linking.isSandboxes(value)) {
      return value;
    }
    Object translated = Foreign.segment(pointer, 0);
    Segments.setScope(translated, sandbox.origin.scope);
    if (memory != null) {
      noteStored(memory, translated);
    }
    return translated;
  }

  /** {@code value} is what {@link #stored} gave. Gives {@code memory} back. */
  static Object noteStored(Object memory, Object value) throws Throwable {
    Origin origin = Origin.of(value);
    if (origin != null && origin.sandbox != null && !Linking.isSandboxes(memory)) {
      Marks.WITH_POINTERS.add(memory, origin.sandbox);
      if (!Regions.isInPool(Segments.addressOf(memory))) {
        Marks.WRITTEN.add(memory, origin.sandbox);
      }
    }
    return memory;
  }

  /** The address that a half is to have for a segment whose own is {@code address}. */
  static long address(int half, long address, Object segment) throws Throwable {
    Origin origin = Origin.of(segment);
    if (origin != null && origin.sandbox != null) {
      return origin.sandbox.numberFor(segment);
    }
    ForeignSandbox sandbox = Regions.ofHalf(half);
    if (sandbox == null) {
      return Bounds.share(half, address) ? address : Segments.lend(half, segment, address);
    }
    // Java may want it only for a message or a key. It names nothing in the sandbox.
    if (!Segments.isNative(segment)
        || sandbox.mustBorrow(segment)
            && (Segments.sizeOf(segment) > Segments.LARGEST_LOAN || !Foreign.isAlive(Segments.scopeOf(segment))
                || !ForeignSandbox.isLendable(segment))) {
      return address;
    }
    return sandbox.numberFor(segment);
  }
}
