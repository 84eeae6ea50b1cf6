package org.cherijni;

import java.lang.StackWalker.Option;
import java.util.AbstractSet;
import java.util.HashMap;
import java.util.Iterator;
import java.util.Map;
import java.util.Set;

/**
 * Stands in for the JDK's set of the library files that are loaded, through which it refuses a second class loader the
 * same file. A domain's libraries are never in the JVM, so any number of domains may load a file, and its next run need
 * not wait for the garbage collector.
 */
final class LoadedLibraryNames extends AbstractSet<String> {
  private final Set<String> others;
  private final Map<Object, Integer> loadsByDomains = new HashMap<>();

  /** Called by the agent. */
  LoadedLibraryNames(Set<String> others) {
    this.others = others;
  }

  @Override
  public synchronized boolean contains(Object name) {
    return !isDomainLoading() && others.contains(name);
  }

  @Override
  public synchronized boolean add(String name) {
    return isDomainLoading() ? loadsByDomains.merge(name, 1, Integer::sum) > 0 : others.add(name);
  }

  // The JDK does not say whose library it is unloading. So the application's stays listed until no domain has the file.
  @Override
  public synchronized boolean remove(Object name) {
    if (!loadsByDomains.containsKey(name)) {
      return others.remove(name);
    }
    loadsByDomains.compute(name, (key, count) -> count == 1 ? null : count - 1);
    return true;
  }

  @Override
  public Iterator<String> iterator() {
    return others.iterator();
  }

  @Override
  public int size() {
    return others.size();
  }

  // A library belongs to the loader of the class that asked for it.
  private static boolean isDomainLoading() {
    return StackWalker.getInstance(Option.RETAIN_CLASS_REFERENCE)
        .walk(frames
            -> frames.map(StackWalker.StackFrame::getDeclaringClass)
                .filter(type -> type.getClassLoader() != null && type != LoadedLibraryNames.class)
                .limit(1)
                .anyMatch(type -> DomainLoader.runOf(type.getClassLoader()) != DomainRun.HOST));
  }
}
