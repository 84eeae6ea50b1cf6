package java.cherijni;

import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.net.JarURLConnection;
import java.net.URISyntaxException;
import java.net.URL;
import java.nio.file.Files;
import java.security.AccessController;
import java.security.PrivilegedAction;
import java.security.ProtectionDomain;
import java.util.Collections;
import java.util.jar.JarEntry;
import java.util.jar.JarFile;

/** Reads all classes of a jar or folder, to learn before they load whether any has a trait, such as natives. */
final class CodeSources implements PrivilegedAction<Integer> {
  private static final int UNKNOWN = -1;

  // Reading more would slow the start of large programs.
  private static final int MOST_FILES = 2500;

  private final ProtectionDomain domain;
  private final int trait;
  private int files;
  private boolean isFound;

  private CodeSources(ProtectionDomain domain, int trait) {
    this.domain = domain;
    this.trait = trait;
  }

  /** Called by the agent. Gives 1 for yes, 0 for no, or -1 if it cannot tell. */
  @SuppressWarnings("removal")
  static int hasTrait(ProtectionDomain domain, int trait) {
    return AccessController.doPrivileged(new CodeSources(domain, trait));
  }

  /** Called by the agent. Whether one loader takes a class from its ancestor, and has no copy of its own. */
  static boolean inherits(ClassLoader loader, ClassLoader ancestor, String name) throws IOException {
    ClassLoader each = loader;
    while (each != ancestor && each != null) {
      each = each.getParent();
    }
    return each == ancestor && (ancestor == null || placesOf(loader, name).equals(placesOf(ancestor, name)));
  }

  private static String placesOf(ClassLoader loader, String name) throws IOException {
    return Collections.list(loader.getResources(name + ".class")).toString();
  }

  @Override
  public Integer run() {
    try {
      URL location = domain.getCodeSource().getLocation();
      if (location.getProtocol().equals("file")) {
        readFile(fileOf(location));
      } else if (location.openConnection() instanceof JarURLConnection nested) {
        String prefix = nested.getEntryName();
        readJar(nested.getJarFile(), prefix == null ? "" : prefix); // It is shared, so it stays open.
      } else {
        return UNKNOWN;
      }
      return isFound ? 1 : files == 0 || files > MOST_FILES ? UNKNOWN : 0;
    } catch (IOException | RuntimeException unreadable) {
      return UNKNOWN;
    }
  }

  private static File fileOf(URL location) {
    try {
      return new File(location.toURI());
    } catch (URISyntaxException notEncoded) {
      return new File(location.getPath());
    }
  }

  private void readFile(File file) throws IOException {
    if (file.isDirectory()) {
      readFolder(file);
      return;
    }
    try (JarFile jar = new JarFile(file, false)) {
      readJar(jar, "");
    }
  }

  private void readFolder(File folder) throws IOException {
    File[] entries = folder.listFiles();
    for (int index = 0; entries != null && !isFound && index < entries.length && ++files <= MOST_FILES; index++) {
      if (entries[index].getName().endsWith(".class")) {
        isFound |= Agent.hasTrait(Files.readAllBytes(entries[index].toPath()), trait);
      } else {
        readFolder(entries[index]);
      }
    }
  }

  private void readJar(JarFile jar, String prefix) throws IOException {
    files = jar.size();
    boolean hasClasses = false;
    for (var entries = jar.entries(); !isFound && files <= MOST_FILES && entries.hasMoreElements();) {
      JarEntry entry = entries.nextElement();
      if (entry.getName().startsWith(prefix) && entry.getName().endsWith(".class")) {
        try (InputStream content = jar.getInputStream(entry)) {
          isFound |= Agent.hasTrait(content.readAllBytes(), trait);
        }
        hasClasses = true;
      }
    }
    if (!hasClasses) {
      throw new IOException("the classes come from somewhere else");
    }
  }
}
