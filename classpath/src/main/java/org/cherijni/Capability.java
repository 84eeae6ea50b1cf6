package org.cherijni;

import java.lang.reflect.Modifier;
import java.util.Objects;

/**
 * The right to call one object from any {@link Domain}, until its creator revokes it.
 *
 * <p>The creator keeps this handle, and gives others what {@link #get} returns. That passes between domains by
 * reference. All other arguments, results and exceptions of its methods are copied.
 *
 * @param <T> the interface through which the object is called
 */
public final class Capability<T> {
  private final Gate gate;
  private final T stub;

  Capability(Class<T> type, T target, DomainRun owner) {
    if (!type.isInterface() || !Modifier.isPublic(type.getModifiers())) {
      throw new IllegalArgumentException(type.getName() + " is not a public interface");
    }
    if (!DomainRun.HOST.sees(type) || !owner.sees(type)) {
      throw new IllegalArgumentException(type.getName() + " is not shared with " + owner);
    }
    gate = new Gate(type, type.cast(target), owner);
    stub = Stubs.make(type, gate);
    owner.add(gate);
  }

  /**
   * Makes a capability for an object of the calling domain, or of the application. It is revoked when that domain is
   * terminated.
   *
   * @param <T> the interface
   * @param type a public interface, of the JDK or shared with the domains that use it
   * @param target the object
   * @return the creator's handle
   */
  public static <T> Capability<T> of(Class<T> type, T target) {
    DomainRun definer = DomainLoader.runOf(Objects.requireNonNull(target, "target").getClass().getClassLoader());
    return new Capability<>(type, target, definer != DomainRun.HOST ? definer : DomainThread.current().domain());
  }

  /** {@return the object to call and to pass on. It gives no way to revoke the capability, nor to reach its target.} */
  public T get() {
    return stub;
  }

  /** Makes all later calls throw {@link RevokedException}, and lets go of the target. Calls in progress finish. */
  public void revoke() {
    gate.revoke();
  }

  /** {@return whether it has been revoked, or its domain terminated} */
  public boolean isRevoked() {
    return gate.isRevoked();
  }
}
