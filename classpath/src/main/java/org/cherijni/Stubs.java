package org.cherijni;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.reflect.Constructor;
import java.util.List;

/**
 * Makes the objects that capabilities hand out, with one {@link StubWriter generated class} for each interface. A
 * {@link java.lang.reflect.Proxy} would box every argument and call by reflection, which doubles the cost of a call.
 */
final class Stubs {
  private static final ClassValue<Constructor<?>> CONSTRUCTORS = new ClassValue<>() {
    @Override
    protected Constructor<?> computeValue(Class<?> type) {
      try {
        return new Loader(type).define().getConstructor(Gate.class);
      } catch (LinkageError | NoSuchMethodException e) {
        throw new IllegalArgumentException(type.getName() + " cannot be implemented outside its module or package", e);
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
    }
  };

  private Stubs() {}

  static <T> T make(Class<T> type, Gate gate) {
    try {
      return type.cast(CONSTRUCTORS.get(type).newInstance(gate));
    } catch (ReflectiveOperationException e) {
      throw new AssertionError(e);
    }
  }

  /** The interface of a stub, or null for any other object. */
  static Class<?> typeOf(Object value) {
    return value.getClass().getClassLoader() instanceof Loader loader ? loader.type : null;
  }

  /** Sees what the interface sees, and the classes that stubs use. */
  private static final class Loader extends ClassLoader {
    private final Class<?> type;

    Loader(Class<?> type) {
      super(type.getClassLoader());
      this.type = type;
    }

    Class<?> define() throws IOException {
      byte[] file = StubWriter.write(type);
      return defineClass(null, file, 0, file.length, Stubs.class.getProtectionDomain());
    }

    @Override
    protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
      for (Class<?> own : List.of(Gate.class, Gate.Call.class, DomainAccount.Visitor.class)) {
        if (own.getName().equals(name)) {
          return own;
        }
      }
      return super.loadClass(name, resolve);
    }
  }
}
