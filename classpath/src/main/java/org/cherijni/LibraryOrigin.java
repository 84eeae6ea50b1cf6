package org.cherijni;

import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.URL;
import java.net.URLClassLoader;
import java.net.URLDecoder;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.nio.file.FileVisitResult;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.SimpleFileVisitor;
import java.nio.file.attribute.BasicFileAttributes;
import java.security.AccessController;
import java.security.CodeSource;
import java.security.PrivilegedActionException;
import java.security.PrivilegedExceptionAction;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Objects;
import java.util.Queue;
import java.util.Set;
import java.util.StringTokenizer;
import java.util.TreeSet;
import java.util.jar.JarFile;
import java.util.jar.Manifest;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import java.util.zip.CRC32;
import java.util.zip.CheckedInputStream;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;
import java.util.zip.ZipInputStream;

/**
 * Finds what a library was called before its loader unpacked it under some other name. It looks for a file of the same
 * content in the jars, nested jars and class folders of the classes that are loading it.
 */
@SuppressWarnings({"removal", "deprecation"})
final class LibraryOrigin {
  private static final int DEEPEST_NESTING = 8;
  private static final int BUFFER_SIZE = 1 << 16;
  private static final Pattern AROUND_PATH = Pattern.compile("^([\\w+.-]+:)+(//[^/]*)?|META-INF/MANIFEST.MF$");

  private final Path library;
  private final long size;
  private final long checksum;

  private final Set<ClassLoader> loaders = new HashSet<>();
  private final Set<File> roots = new HashSet<>();
  private final Queue<File> unsearched = new ArrayDeque<>();
  private final Set<File> withNestedArchives = new HashSet<>();
  private final Set<String> names = new TreeSet<>();
  private final Set<String> neighbours = new TreeSet<>();

  private LibraryOrigin(Path library) throws IOException {
    this.library = library;
    try (CheckedInputStream content = new CheckedInputStream(Files.newInputStream(library), new CRC32())) {
      size = content.transferTo(OutputStream.nullOutputStream());
      checksum = content.getChecksum().getValue();
    }
  }

  /**
   * Called by the agent, with the classes on the stack. Gives the file names, an empty name, and the names of the
   * libraries in the same folders of jars: each ending in a slash, as UTF-8.
   */
  static byte[] namesOf(byte[] path, Class<?>[] callers) throws PrivilegedActionException {
    PrivilegedExceptionAction<byte[]> search = () -> {
      String library = new String(path, System.getProperty("sun.jnu.encoding", "UTF-8"));
      return new LibraryOrigin(Path.of(library)).search(callers);
    };
    return AccessController.doPrivileged(search);
  }

  private byte[] search(Class<?>[] callers) throws IOException {
    for (Class<?> caller : callers) {
      CodeSource source = caller.getProtectionDomain().getCodeSource();
      if (source != null && source.getLocation() != null) {
        addRoot(source.getLocation());
      }
      addLoader(caller.getClassLoader());
    }
    addLoader(Thread.currentThread().getContextClassLoader());
    entriesOf("java.class.path").forEach(this::addRoot);
    for (File entry : entriesOf("jdk.module.path")) {
      addRoot(entry);
      Stream.ofNullable(entry.listFiles(File::isFile)).flatMap(Arrays::stream).forEach(this::addRoot);
    }
    while (!unsearched.isEmpty()) {
      searchRoot(unsearched.remove());
    }
    // Nested archives cost far more to search.
    if (names.isEmpty()) {
      withNestedArchives.forEach(this::searchNestedArchives);
    }
    List<String> all = new ArrayList<>(names);
    all.add("");
    all.addAll(neighbours);
    return String.join("/", all).concat("/").getBytes(StandardCharsets.UTF_8);
  }

  private static List<File> entriesOf(String property) {
    String[] entries = System.getProperty(property, "").split(File.pathSeparator);
    return Arrays.stream(entries).filter(entry -> !entry.isEmpty()).map(File::new).toList();
  }

  // Any loader shows its jars by their manifests, and its folders as the empty resource.
  private void addLoader(ClassLoader loader) throws IOException {
    if (loader == null || !loaders.add(loader)) {
      return;
    }
    if (loader instanceof URLClassLoader listing) {
      Arrays.stream(listing.getURLs()).forEach(this::addRoot);
    }
    for (String resource : List.of(JarFile.MANIFEST_NAME, "")) {
      Collections.list(loader.getResources(resource)).forEach(this::addRoot);
    }
    addLoader(loader.getParent());
  }

  // Whatever its schemes, as in jar:nested:/app.jar/!lib/a.jar!/, a URL names its outermost file on disk first.
  private void addRoot(URL location) {
    String spelled = location.toString();
    if (spelled.startsWith("jrt:")) {
      return;
    }
    String path = AROUND_PATH.matcher(spelled).replaceAll("");
    for (String candidate : new HashSet<>(List.of(path, decode(path)))) {
      File whole = new File(candidate);
      if (whole.isDirectory()) {
        addRoot(whole);
        continue;
      }
      for (File part = whole; part != null; part = part.getParentFile()) {
        String name = part.getPath();
        File archive = name.endsWith("!") || name.endsWith("*") ? new File(name.substring(0, name.length() - 1)) : part;
        if (archive.isFile()) {
          addRoot(archive);
          break;
        }
      }
    }
  }

  private void addRoot(File root) {
    try {
      File real = root.getCanonicalFile();
      if (roots.add(real)) {
        unsearched.add(real);
      }
    } catch (IOException expected) {
      // No class loader can have read from it.
    }
  }

  // Some loaders' URLs are not encoded at all.
  private static String decode(String path) {
    try {
      return URLDecoder.decode(path.replace("+", "%2B"), StandardCharsets.UTF_8);
    } catch (IllegalArgumentException notEncoded) {
      return path;
    }
  }

  private void searchRoot(File root) {
    try {
      if (root.isDirectory()) {
        searchFolder(root.toPath());
      } else {
        searchJar(root);
      }
    } catch (IOException | IllegalArgumentException expected) {
      // What cannot be read was not unpacked either.
    }
  }

  private void searchFolder(Path folder) throws IOException {
    Files.walkFileTree(folder, new SimpleFileVisitor<>() {
      // The class path's "." may be the root, with /proc and every mount under it.
      @Override
      public FileVisitResult preVisitDirectory(Path directory, BasicFileAttributes attributes) throws IOException {
        return Files.getAttribute(directory, "unix:dev").equals(Files.getAttribute(folder, "unix:dev"))
            ? FileVisitResult.CONTINUE
            : FileVisitResult.SKIP_SUBTREE;
      }

      @Override
      public FileVisitResult visitFile(Path file, BasicFileAttributes attributes) throws IOException {
        long length = attributes.isSymbolicLink() ? file.toFile().length() : attributes.size();
        if (length == size && Files.isReadable(file) && Files.isRegularFile(file)
            && Files.mismatch(file, library) < 0) {
          names.add(file.getFileName().toString());
        }
        return FileVisitResult.CONTINUE;
      }

      @Override
      public FileVisitResult visitFileFailed(Path file, IOException error) {
        return FileVisitResult.CONTINUE;
      }
    });
  }

  private void searchJar(File file) throws IOException {
    try (JarFile jar = new JarFile(file, false)) {
      for (var entries = jar.entries(); entries.hasMoreElements();) {
        ZipEntry entry = entries.nextElement();
        if (entry.getSize() == size && entry.getCrc() == checksum) {
          searchEntry(jar, entry);
          addNeighbours(jar, entry.getName().substring(0, entry.getName().lastIndexOf('/') + 1));
        } else if (isArchive(entry)) {
          withNestedArchives.add(file);
        }
      }
      Manifest manifest = jar.getManifest();
      String classPath = manifest == null ? null : manifest.getMainAttributes().getValue("Class-Path");
      for (var entries = new StringTokenizer(Objects.toString(classPath, "")); entries.hasMoreTokens();) {
        addRoot(new URL(file.toURI().toURL(), entries.nextToken()));
      }
    }
  }

  private void addNeighbours(JarFile jar, String folder) {
    for (ZipEntry entry : Collections.list(jar.entries())) {
      String name = entry.getName().startsWith(folder) ? entry.getName().substring(folder.length()) : "";
      if (name.contains(".so") && !name.contains("/")) {
        neighbours.add(name);
      }
    }
  }

  private void searchNestedArchives(File file) {
    try (ZipFile outer = new ZipFile(file)) {
      for (ZipEntry entry : Collections.list(outer.entries())) {
        if (isArchive(entry) && mayHoldLibrary(outer, entry)) {
          searchEntry(outer, entry);
        }
      }
    } catch (IOException | IllegalArgumentException expected) {
      // What cannot be read was not unpacked either.
    }
  }

  private void searchEntry(ZipFile archive, ZipEntry entry) throws IOException {
    try (InputStream content = archive.getInputStream(entry)) {
      searchEntry(entry, content, 0);
    }
  }

  private void searchEntry(ZipEntry entry, InputStream content, int depth) throws IOException {
    if (isArchive(entry) && depth < DEEPEST_NESTING) {
      // Left open, since closing it would close the archive that holds it.
      ZipInputStream archive = new ZipInputStream(content);
      for (ZipEntry inner = archive.getNextEntry(); inner != null; inner = archive.getNextEntry()) {
        searchEntry(inner, archive, depth + 1);
      }
    } else if ((entry.getSize() < 0 || entry.getSize() == size) && isLibrary(content)) {
      names.add(entry.getName().substring(entry.getName().lastIndexOf('/') + 1));
    }
  }

  private static boolean isArchive(ZipEntry entry) {
    return entry.getName().endsWith(".jar") || entry.getName().endsWith(".war") || entry.getName().endsWith(".zip");
  }

  // An archive's bytes show each entry's checksum and name, which saves inflating the entries of nearly all.
  private boolean mayHoldLibrary(ZipFile outer, ZipEntry archive) throws IOException {
    byte[] checksumBytes = ByteBuffer.allocate(4).order(ByteOrder.LITTLE_ENDIAN).putInt((int) checksum).array();
    List<String> signs = List.of(new String(checksumBytes, StandardCharsets.ISO_8859_1), ".jar", ".war", ".zip");
    try (InputStream content = outer.getInputStream(archive)) {
      String piece = "";
      for (byte[] bytes = content.readNBytes(BUFFER_SIZE); bytes.length > 0; bytes = content.readNBytes(BUFFER_SIZE)) {
        piece = piece.substring(Math.max(0, piece.length() - 3)).concat(new String(bytes, StandardCharsets.ISO_8859_1));
        if (signs.stream().anyMatch(piece::contains)) {
          return true;
        }
      }
    }
    return false;
  }

  private boolean isLibrary(InputStream content) throws IOException {
    // Most entries differ at once.
    try (InputStream own = Files.newInputStream(library)) {
      for (int count = 64;; count = BUFFER_SIZE) {
        byte[] expected = own.readNBytes(count);
        if (!Arrays.equals(expected, content.readNBytes(count))) {
          return false;
        }
        if (expected.length == 0) {
          return true;
        }
      }
    }
  }
}
