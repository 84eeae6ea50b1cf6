package java.cherijni;

/**
 * Says whose address a segment was made from. An address alone cannot, since a sandbox may give any number. The segment
 * gets a scope that holds its origin, and the JDK passes a scope on to every slice.
 */
final class Origin {
  /** Native code in the JVM gave the address, so it needs no check. */
  static final Origin JVM = new Origin(null, null, null);

  /** Null for {@link #JVM}. */
  final ForeignSandbox sandbox;

  /** The scope of the arena that the program has tied the segment to, or null. */
  final Object life;

  /** Of a symbol, or null. */
  final String name;

  final Object scope;

  // These three are set before the program has the segment.

  /** The sandbox's pointer, less the segment's address. */
  long displacement;

  /** What it is compared by, less its address. That is the sandbox's pointer, or Java's own address for a loan. */
  long identityOffset;

  /** Whatever keeps the memory mapped. */
  Object keeper;

  Origin(ForeignSandbox sandbox, Object life, String name) {
    this.sandbox = sandbox;
    this.life = life;
    this.name = name;
    try {
      scope = Foreign.scopeHolding(this);
    } catch (Throwable failure) {
      throw failure instanceof Error error ? error : new InternalError(failure);
    }
  }

  /** Null if the segment has none. */
  static Origin of(Object segment) {
    return Foreign.heldBy(Segments.scopeOf(segment)) instanceof Origin origin ? origin : null;
  }

  static long identityOf(Object segment) {
    Origin origin = of(segment);
    return Segments.addressOf(segment) + (origin == null ? 0 : origin.identityOffset);
  }

  /** The scope that says whether the program may still use the segment. */
  static Object lifeOf(Object segment) {
    Origin origin = of(segment);
    return origin != null && origin.life != null ? origin.life : Segments.scopeOf(segment);
  }

  /** For a segment that the JDK has just made from an address which the JVM's own native code gave. */
  static Object trust(Object segment) {
    if (Segments.isNative(segment) && Segments.isGlobal(Segments.scopeOf(segment))) {
      Segments.setScope(segment, JVM.scope);
    }
    return segment;
  }
}
