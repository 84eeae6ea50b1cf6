package org.cherijni;

import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.NotSerializableException;
import java.io.ObjectInputFilter;
import java.io.ObjectInputStream;
import java.io.ObjectOutputStream;
import java.io.ObjectStreamClass;
import java.io.Serializable;
import java.lang.reflect.Array;
import java.lang.reflect.Constructor;
import java.lang.reflect.Method;
import java.lang.reflect.RecordComponent;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Queue;

/**
 * Copies a value for another domain, so that the two share no mutable object and none of each other's classes.
 *
 * <p>Serialization does the work, in memory. Classes and capabilities go round the stream and not through it.
 */
final class Copier {
  // Other classes of Path may be a domain's own, or mutable.
  private static final Class<?> PATH_CLASS = Path.of("").getClass();

  private final DomainRun receiver;
  private final Queue<Class<?>> classes = new ArrayDeque<>();
  private final List<Object> references = new ArrayList<>();

  private Copier(DomainRun receiver) {
    this.receiver = receiver;
  }

  /** Throws DomainException if it cannot. */
  static Object copy(Object value, DomainRun receiver) {
    return isImmutable(value) ? value : new Copier(receiver).copyObject(value);
  }

  static Throwable copyThrown(Throwable thrown, DomainRun receiver) {
    try {
      return (Throwable) copy(thrown, receiver);
    } catch (DomainException e) {
      DomainException standIn = new DomainException(thrown + " (" + e.getMessage() + ')', null);
      standIn.setStackTrace(thrown.getStackTrace());
      return standIn;
    }
  }

  private static boolean isImmutable(Object value) {
    return value == null || value instanceof Integer || value instanceof Long || value instanceof String
        || value instanceof Boolean || value instanceof Double || value instanceof Float || value instanceof Byte
        || value instanceof Short || value instanceof Character;
  }

  private Object copyObject(Object value) {
    Class<?> element = value.getClass().getComponentType();
    if (element != null && element.isPrimitive()) {
      int length = Array.getLength(value);
      Object copy = Array.newInstance(element, length);
      System.arraycopy(value, 0, copy, 0, length);
      return copy;
    }
    try {
      return passesByReference(value) ? value : serializeAndRead(value);
    } catch (NotSerializableException e) {
      throw failure(e.getMessage() + " is not a capability, a record or Serializable");
    } catch (IOException | ClassNotFoundException e) {
      throw failure(e.getMessage());
    } catch (RuntimeException e) {
      throw failure(e.toString()); // As a cause, it could carry the sender's classes across.
    }
  }

  private DomainException failure(String why) {
    return new DomainException("cannot copy a value to " + receiver + ": " + why, null);
  }

  private Object serializeAndRead(Object value) throws IOException, ClassNotFoundException {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    try (Writer writer = new Writer(bytes)) {
      writer.writeObject(value);
    }
    try (Reader reader = new Reader(bytes.toByteArray())) {
      return reader.readObject();
    }
  }

  private boolean passesByReference(Object value) throws IOException {
    Class<?> type = Stubs.typeOf(value);
    if (type != null) {
      requireSeen(type);
    }
    return type != null || value.getClass() == PATH_CLASS;
  }

  private Class<?> requireSeen(Class<?> type) throws IOException {
    if (!receiver.sees(type)) {
      throw new IOException("the class " + type.getTypeName() + " is not shared with it");
    }
    return type;
  }

  // What to write in place of a value that serialization cannot take as it is.
  private Object replace(Object value) throws IOException {
    if (value instanceof Substitute) {
      return value;
    } else if (passesByReference(value)) {
      return refer(value);
    } else if (value instanceof ByteBuffer buffer) {
      return refer(copyOf(buffer));
    } else if (value instanceof Optional<?> optional) {
      return new OptionalParts(optional.orElse(null));
    } else if (value instanceof Record record && !(value instanceof Serializable)) {
      return RecordParts.of(requireSeen(record.getClass()), record);
    } else if (value instanceof Throwable thrown && !receiver.sees(thrown.getClass())) {
      return asSharedException(thrown);
    }
    return value;
  }

  private Reference refer(Object value) {
    references.add(value);
    return new Reference(references.size() - 1);
  }

  // The bytes beyond the position and the limit may be another tenant's, so they stay behind.
  private static ByteBuffer copyOf(ByteBuffer buffer) {
    ByteOrder order = buffer.order();
    int size = buffer.remaining();
    ByteBuffer copy = buffer.isDirect() ? ByteBuffer.allocateDirect(size) : ByteBuffer.allocate(size);
    return copy.put(buffer.duplicate()).flip().order(order);
  }

  // The nearest superclass that the receiver can catch. Throwable itself always serves.
  private Throwable asSharedException(Throwable thrown) {
    for (Class<?> type = thrown.getClass().getSuperclass();; type = type.getSuperclass()) {
      try {
        if (receiver.sees(type)) {
          Throwable shared = (Throwable) type.getConstructor(String.class).newInstance(thrown.toString());
          shared.initCause(thrown.getCause());
          shared.setStackTrace(thrown.getStackTrace());
          List.of(thrown.getSuppressed()).forEach(shared::addSuppressed);
          return shared;
        }
      } catch (ReflectiveOperationException | IllegalStateException unsuitable) {
        continue;
      }
    }
  }

  private interface Substitute extends Serializable {}

  private record Reference(int index) implements Substitute {}

  private record OptionalParts(Object value) implements Substitute {}

  private record RecordParts(Class<?> type, Object[] values) implements Substitute {
    static RecordParts of(Class<?> type, Record record) throws IOException {
      RecordComponent[] components = type.getRecordComponents();
      Object[] values = new Object[components.length];
      try {
        for (int i = 0; i < values.length; i++) {
          Method accessor = components[i].getAccessor();
          accessor.setAccessible(true);
          values[i] = accessor.invoke(record);
        }
      } catch (ReflectiveOperationException e) {
        throw new IOException("cannot read a " + type.getName() + ": " + e.getCause(), e);
      }
      return new RecordParts(type, values);
    }

    Object build() throws IOException {
      try {
        Constructor<?> canonical = type.getDeclaredConstructor(
            List.of(type.getRecordComponents()).stream().map(RecordComponent::getType).toArray(Class<?>[] ::new));
        canonical.setAccessible(true);
        return canonical.newInstance(values);
      } catch (ReflectiveOperationException e) {
        throw new IOException("cannot make a " + type.getName() + ": " + e.getCause(), e);
      }
    }
  }

  private final class Writer extends ObjectOutputStream {
    Writer(ByteArrayOutputStream bytes) throws IOException {
      super(bytes);
      enableReplaceObject(true);
    }

    @Override
    protected Object replaceObject(Object value) throws IOException {
      return replace(value);
    }

    @Override
    protected void annotateClass(Class<?> type) throws IOException {
      classes.add(requireSeen(type));
    }

    @Override
    protected void annotateProxyClass(Class<?> type) throws IOException {
      throw new NotSerializableException(type.getName());
    }
  }

  private final class Reader extends ObjectInputStream {
    Reader(byte[] bytes) throws IOException {
      super(new ByteArrayInputStream(bytes));
      enableResolveObject(true);
      // The application's filter is for bytes from outside. These were written a moment ago.
      setObjectInputFilter(info -> ObjectInputFilter.Status.ALLOWED);
    }

    @Override
    protected Class<?> resolveClass(ObjectStreamClass description) {
      return classes.remove();
    }

    @Override
    protected Object resolveObject(Object value) throws IOException {
      if (value instanceof Reference reference) {
        return references.get(reference.index());
      } else if (value instanceof OptionalParts parts) {
        return Optional.ofNullable(parts.value());
      }
      return value instanceof RecordParts parts ? parts.build() : value;
    }
  }
}
