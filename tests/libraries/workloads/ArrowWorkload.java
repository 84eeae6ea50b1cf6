package workloads;

import java.nio.charset.StandardCharsets;
import org.apache.arrow.c.ArrowArray;
import org.apache.arrow.c.ArrowSchema;
import org.apache.arrow.c.Data;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;
import org.apache.arrow.vector.FieldVector;
import org.apache.arrow.vector.VarCharVector;

/** Exports a vector through Arrow's C data interface and imports it again, in memory from Netty's pool. */
public class ArrowWorkload {
  public static void main(String[] args) {
    try (BufferAllocator allocator = new RootAllocator()) {
      try (VarCharVector words = new VarCharVector("words", allocator);
          ArrowArray array = ArrowArray.allocateNew(allocator);
          ArrowSchema schema = ArrowSchema.allocateNew(allocator)) {
        for (int row = 0; row < 1000; row += 2) {
          words.setSafe(row, ("square " + row * row).getBytes(StandardCharsets.UTF_8));
        }
        words.setValueCount(1000);
        Data.exportVector(allocator, words, null, array, schema);
        try (FieldVector copy = Data.importVector(allocator, array, schema, null)) {
          System.out.println(copy.getField() + " " + copy.getNullCount() + " " + copy.getObject(998));
        }
      }
      System.out.println("left " + allocator.getAllocatedMemory());
    }
  }
}
