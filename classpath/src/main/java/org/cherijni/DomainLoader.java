package org.cherijni;

import java.net.MalformedURLException;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;

/** Loads the classes of one run of a domain. A loader that has it among its parents belongs to the domain too. */
final class DomainLoader extends URLClassLoader {
  static {
    registerAsParallelCapable();
  }

  private final DomainRun run;
  private final SharedClasses shared;
  private final List<Path> libraryDirectories;

  DomainLoader(String name, DomainRun run, SharedClasses shared, List<Path> jars, List<Path> libraryDirectories) {
    super(name, jars.stream().map(DomainLoader::toUrl).toArray(URL[] ::new), getPlatformClassLoader());
    this.run = run;
    this.shared = shared;
    this.libraryDirectories = libraryDirectories;
  }

  /** The run that a class loader belongs to, or {@link DomainRun#HOST}. */
  static DomainRun runOf(ClassLoader loader) {
    for (ClassLoader ancestor = loader; ancestor != null; ancestor = ancestor.getParent()) {
      if (ancestor instanceof DomainLoader domain) {
        return domain.run;
      }
    }
    return DomainRun.HOST;
  }

  @Override
  protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
    Class<?> type = shared.find(name);
    return type != null ? type : super.loadClass(name, resolve);
  }

  @Override
  protected String findLibrary(String name) {
    for (Path directory : libraryDirectories) {
      Path file = directory.resolve(System.mapLibraryName(name));
      if (Files.exists(file)) {
        return file.toString();
      }
    }
    return null;
  }

  private static URL toUrl(Path jar) {
    try {
      return jar.toUri().toURL();
    } catch (MalformedURLException e) {
      throw new IllegalArgumentException(jar + " is not a file", e);
    }
  }
}
