package workloads;

import java.nio.ByteBuffer;
import java.nio.IntBuffer;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Random;
import org.bytedeco.javacpp.BytePointer;
import org.bytedeco.javacpp.DoublePointer;
import org.bytedeco.javacpp.IntPointer;
import org.bytedeco.javacpp.Pointer;
import org.bytedeco.javacpp.PointerPointer;
import org.bytedeco.javacpp.PointerScope;
import org.bytedeco.javacpp.indexer.DoubleIndexer;

/** Uses JavaCPP's Pointer classes: bulk copies, strings, buffer views, scopes and an indexer over native memory. */
public class JavacppWorkload {
  public static void main(String[] args) throws Exception {
    System.setProperty(
        "org.bytedeco.javacpp.cachedir", Path.of(System.getProperty("java.io.tmpdir"), "javacpp-cache").toString());
    try (PointerScope scope = new PointerScope()) {
      int[] numbers = new Random(1).ints(1000, 0, 100).toArray(), back = new int[numbers.length];
      IntPointer ints = new IntPointer(numbers), copy = new IntPointer(numbers.length);
      Pointer.memcpy(copy, ints, 4L * numbers.length);
      copy.get(back);
      System.out.println(
          "copy " + Arrays.equals(numbers, back) + " " + Pointer.memcmp(copy, ints, 4L * numbers.length));

      BytePointer text = new BytePointer("harbour lantern", "UTF-8");
      System.out.println("string " + BytePointer.strlen(text) + " " + text.getPointer(8).getString("UTF-8"));
      PointerPointer<BytePointer> words = new PointerPointer<>("copper", "willow", "ember");
      System.out.println("table " + words.getString(2) + " " + words.getString(0));

      IntBuffer view = ints.asBuffer();
      view.put(3, -5);
      ints.put(4, -6);
      System.out.println("view " + ints.get(3) + " " + view.get(4));

      ByteBuffer direct = ByteBuffer.allocateDirect(64);
      Pointer.memset(new BytePointer(direct), 9, 32);
      System.out.println("wrapped " + direct.get(31) + " " + direct.get(32));

      DoublePointer cells = new DoublePointer(16);
      DoubleIndexer matrix = DoubleIndexer.create(cells, new long[] {4, 4}, new long[] {4, 1});
      for (int row = 0; row < 4; row++) {
        for (int column = 0; column < 4; column++) {
          matrix.put(row, column, row * 10.0 + column);
        }
      }
      System.out.println("indexer " + matrix.get(2, 3) + " " + cells.get(13));
    }
    System.out.println("live " + Pointer.totalCount());
  }
}
