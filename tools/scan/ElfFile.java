package org.cherijni.scan;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;

/** Reads a shared library through its program headers, as the dynamic loader does: section headers are optional. */
final class ElfFile {
  private static final int ET_DYN = 3;
  private static final int EM_X86_64 = 62;
  private static final int PT_LOAD = 1;
  private static final int PT_DYNAMIC = 2;
  private static final long DT_NEEDED = 1;
  private static final long DT_STRTAB = 5;
  private static final long DT_STRSZ = 10;
  private static final long DT_SONAME = 14;
  private static final long DT_FLAGS_1 = 0x6FFFFFFB;
  private static final long DF_1_PIE = 0x8000000;
  private static final int LONGEST_NAME = 4096;

  private record Segment(int type, long offset, long address, long size) {}

  private final ByteBuffer bytes;
  private final List<Segment> segments = new ArrayList<>();
  private final Map<Long, Long> tags = new HashMap<>();
  private final List<Long> neededNames = new ArrayList<>();

  private ElfFile(ByteBuffer bytes) {
    this.bytes = bytes.order(ByteOrder.LITTLE_ENDIAN);
  }

  static void read(Place place, Path file, Inventory inventory) throws IOException, ScanException {
    try (FileChannel channel = FileChannel.open(file)) {
      ByteBuffer bytes = channel.map(FileChannel.MapMode.READ_ONLY, 0, Math.min(channel.size(), Integer.MAX_VALUE));
      new ElfFile(bytes).addTo(inventory, place, place.isPacked() ? place.fileName() : file.toRealPath().toString());
    } catch (IndexOutOfBoundsException | ArithmeticException e) {
      throw new ScanException(place, "it is a damaged shared library");
    }
  }

  private void addTo(Inventory inventory, Place place, String loadedAs) {
    if (!isForLinuxOnX86()) {
      inventory.otherPlatforms.add(place);
      return;
    }
    if (bytes.getShort(16) != ET_DYN) {
      return;
    }
    readDynamicSection();
    // Neither a program nor a file of debug information can be loaded.
    if ((tags.getOrDefault(DT_FLAGS_1, 0L) & DF_1_PIE) != 0 || !tags.containsKey(DT_STRTAB)) {
      return;
    }
    ByteBuffer names = at(tags.get(DT_STRTAB), tags.getOrDefault(DT_STRSZ, 0L));
    if (neededNames.stream().map(offset -> stringAt(names, offset)).anyMatch(ElfFile::isAnotherCLibrary)) {
      inventory.otherPlatforms.add(place);
      return;
    }
    Library library = new Library(place, loadedAs);
    if (tags.containsKey(DT_SONAME)) {
      library.soname = stringAt(names, tags.get(DT_SONAME));
    }
    forEachString(names, name -> {
      // A linker keeps a name that is the end of another only once.
      library.hasOnLoad |= name.endsWith("JNI_OnLoad");
      if (name.contains("Java_")) {
        library.functions.add(name.substring(name.indexOf("Java_")));
      }
    });
    if (library.hasOnLoad) {
      forEachString(bytes, library.classNames::add);
    }
    inventory.libraries.add(library);
  }

  // 64 bits, little-endian, and either System V's or GNU's ABI.
  private boolean isForLinuxOnX86() {
    return bytes.get(4) == 2 && bytes.get(5) == 1 && (bytes.get(7) == 0 || bytes.get(7) == 3)
        && bytes.getShort(18) == EM_X86_64;
  }

  // musl's, Android's and those of other Unixes.
  private static boolean isAnotherCLibrary(String needed) {
    return needed.startsWith("libc.") && !needed.equals("libc.so.6");
  }

  private void readDynamicSection() {
    for (int i = 0; i < Short.toUnsignedInt(bytes.getShort(56)); i++) {
      int header = Math.toIntExact(bytes.getLong(32) + 56L * i);
      segments.add(new Segment(
          bytes.getInt(header), bytes.getLong(header + 8), bytes.getLong(header + 16), bytes.getLong(header + 32)));
    }
    segments.stream()
        .filter(segment -> segment.type == PT_DYNAMIC && segment.size != 0)
        .findFirst()
        .ifPresent(dynamic -> {
          ByteBuffer entries = at(dynamic.address, dynamic.size);
          for (int i = 0; entries.getLong(i) != 0; i += 16) {
            tags.put(entries.getLong(i), entries.getLong(i + 8));
            if (entries.getLong(i) == DT_NEEDED) {
              neededNames.add(entries.getLong(i + 8));
            }
          }
        });
  }

  private ByteBuffer at(long address, long size) {
    for (Segment segment : segments) {
      if (segment.type == PT_LOAD && Long.compareUnsigned(address - segment.address, segment.size) < 0) {
        int offset = Math.toIntExact(address - segment.address + segment.offset);
        return bytes.slice(offset, Math.toIntExact(size)).order(ByteOrder.LITTLE_ENDIAN);
      }
    }
    throw new IndexOutOfBoundsException("no segment holds the address");
  }

  private static String stringAt(ByteBuffer table, long offset) {
    StringBuilder string = new StringBuilder();
    for (int i = Math.toIntExact(offset); table.get(i) != 0 && string.length() < LONGEST_NAME; i++) {
      string.append((char) table.get(i));
    }
    return string.toString();
  }

  /** Gives each run of the letters of symbols and class names that ends in a NUL. */
  private static void forEachString(ByteBuffer within, Consumer<String> action) {
    int start = 0;
    for (int i = 0; i < within.limit(); i++) {
      byte letter = within.get(i);
      if (letter == 0 && i - start > 2 && i - start < LONGEST_NAME) {
        action.accept(stringAt(within, start));
      }
      if (letter <= 0 || !(Character.isLetterOrDigit(letter) || letter == '_' || letter == '/' || letter == '$')) {
        start = i + 1;
      }
    }
  }
}
