package org.cherijni;

import java.lang.reflect.Executable;
import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** The classes that mean the same inside a domain as outside it: the JDK's, ours, and those that it was given. */
final class SharedClasses {
  private static final String OUR_PACKAGE = Domain.class.getPackageName();

  private final Map<String, Class<?>> byName = new HashMap<>();

  SharedClasses(List<Class<?>> given) {
    for (Class<?> type : given) {
      if (DomainLoader.runOf(type.getClassLoader()) != DomainRun.HOST) {
        throw new IllegalArgumentException(type.getName() + " belongs to a domain, so it cannot be shared");
      }
      if (byName.computeIfAbsent(type.getName(), name -> type) != type) {
        throw new IllegalArgumentException("two shared classes are called " + type.getName());
      }
    }
    // Otherwise the domain would fail with a LinkageError when it first used the member.
    for (Class<?> type : given) {
      for (Class<?> mentioned : mentionedBy(type)) {
        if (!includes(mentioned)) {
          throw new IllegalArgumentException(
              "the shared class " + type.getName() + " mentions " + mentioned.getTypeName() + ". Share that too.");
        }
      }
    }
  }

  /** The shared class with this name, or null if that is for the domain's own loader to find. */
  Class<?> find(String name) throws ClassNotFoundException {
    boolean isOurs = name.startsWith(OUR_PACKAGE) && name.lastIndexOf('.') == OUR_PACKAGE.length();
    return isOurs ? Class.forName(name, false, Domain.class.getClassLoader()) : byName.get(name);
  }

  boolean includes(Class<?> type) {
    if (type.isArray()) {
      return includes(type.getComponentType());
    }
    ClassLoader loader = type.getClassLoader();
    return loader == null || loader == ClassLoader.getPlatformClassLoader() || byName.get(type.getName()) == type
        || loader == Domain.class.getClassLoader() && type.getPackageName().equals(OUR_PACKAGE);
  }

  private static List<Class<?>> mentionedBy(Class<?> type) {
    List<Class<?>> mentioned = new ArrayList<>();
    List<Executable> members = new ArrayList<>(List.of(type.getConstructors()));
    for (Method method : type.getMethods()) {
      members.add(method);
      mentioned.add(method.getReturnType());
    }
    for (Executable member : members) {
      mentioned.addAll(List.of(member.getParameterTypes()));
      mentioned.addAll(List.of(member.getExceptionTypes()));
    }
    for (Field field : type.getFields()) {
      mentioned.add(field.getType());
    }
    return mentioned;
  }
}
