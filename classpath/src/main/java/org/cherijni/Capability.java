package org.cherijni;

import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.lang.reflect.Proxy;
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
  private final T proxy;

  Capability(Class<T> type, T target, DomainRun owner) {
    if (!type.isInterface() || !Modifier.isPublic(type.getModifiers())) {
      throw new IllegalArgumentException(type.getName() + " is not a public interface");
    }
    if (!DomainRun.HOST.sees(type) || !owner.sees(type)) {
      throw new IllegalArgumentException(type.getName() + " is not shared with " + owner);
    }
    gate = new Gate(type, type.cast(target), owner);
    proxy = type.cast(Proxy.newProxyInstance(type.getClassLoader(), new Class<?>[] {type}, gate));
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
    return proxy;
  }

  /** Makes all later calls throw {@link RevokedException}, and lets go of the target. Calls in progress finish. */
  public void revoke() {
    gate.revoke();
  }

  /** {@return whether it has been revoked, or its domain terminated} */
  public boolean isRevoked() {
    return gate.target == null;
  }

  /** The interface of what {@link #get} returned, or null for any other object. */
  static Class<?> typeOf(Object value) {
    return value instanceof Proxy && Proxy.isProxyClass(value.getClass())
            && Proxy.getInvocationHandler(value) instanceof Gate gate
        ? gate.type
        : null;
  }

  /** Takes each call across. Once revoked it holds nothing of its domain's, so callers may keep it for ever. */
  static final class Gate implements InvocationHandler {
    private final Class<?> type;
    private final DomainRun owner;
    private volatile Object target;
    private volatile ClassLoader contextLoader;

    private Gate(Class<?> type, Object target, DomainRun owner) {
      this.type = type;
      this.owner = owner;
      this.target = target;
      contextLoader = owner == DomainRun.HOST ? target.getClass().getClassLoader() : owner.loader();
    }

    void revoke() {
      target = null;
      contextLoader = null;
    }

    @Override
    public Object invoke(Object proxy, Method method, Object[] arguments) throws Throwable {
      if (method.getDeclaringClass() == Object.class) {
        return invokeOwn(proxy, method, arguments);
      }
      Object receiver = target;
      if (receiver == null) {
        throw revoked();
      }
      for (int i = 0; arguments != null && i < arguments.length; i++) {
        arguments[i] = Copier.copy(arguments[i], owner);
      }
      return DomainThread.current().call(owner, contextLoader, method, receiver, arguments);
    }

    private Object invokeOwn(Object proxy, Method method, Object[] arguments) {
      return switch (method.getName()) {
        case "equals" -> proxy == arguments[0];
        case "hashCode" -> System.identityHashCode(proxy);
        default -> type.getName() + " of " + owner;
      };
    }

    private RevokedException revoked() {
      return owner.isRunning() ? new RevokedException(owner + " has revoked this " + type.getName(), null)
                               : owner.terminated(null);
    }
  }
}
