package org.cherijni.scan;

import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;

/** How much one file on disk may unpack to, at all depths together. It counts real bytes: declared sizes can lie. */
final class Allowance {
  private static final long MIB = 1 << 20;
  private static final long BYTES_FOR_ANY_FILE = 256 * MIB;
  private static final int HIGHEST_RATIO = 50;
  private static final int LARGEST_IN_MEMORY = 64 << 20;
  private static final int COST_OF_AN_ENTRY = 512;

  private final long total;
  private long spent;

  Allowance(long fileSize) {
    total = BYTES_FOR_ANY_FILE + HIGHEST_RATIO * fileSize;
  }

  void countEntry() throws IOException {
    spend(COST_OF_AN_ENTRY);
  }

  byte[] readAll(InputStream content) throws IOException {
    byte[] bytes = content.readNBytes(LARGEST_IN_MEMORY + 1);
    if (bytes.length > LARGEST_IN_MEMORY) {
      throw new IOException("it is over " + LARGEST_IN_MEMORY / MIB + " MiB, which no class file or manifest is");
    }
    spend(bytes.length);
    return bytes;
  }

  void copy(InputStream from, OutputStream to) throws IOException {
    byte[] buffer = new byte[1 << 16];
    for (int count = from.read(buffer); count >= 0; count = from.read(buffer)) {
      spend(count);
      to.write(buffer, 0, count);
    }
  }

  private void spend(long bytes) throws IOException {
    spent += bytes;
    if (spent > total) {
      throw new IOException("the archive unpacks to over " + total / MIB + " MiB, out of all proportion to its size");
    }
  }
}
