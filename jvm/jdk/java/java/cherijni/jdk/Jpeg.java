package java.cherijni.jdk;

import javax.imageio.plugins.jpeg.JPEGHuffmanTable;
import javax.imageio.plugins.jpeg.JPEGQTable;

/** libjavajpeg: ImageIO's reader and writer, and the decoder behind Toolkit.createImage. */
final class Jpeg extends Adapter {
  /** A reader's or a writer's C structure. */
  private static final class Codec extends GuestObject {
    private final Function maker;
    private volatile Function connector; // The one that has given it its stream, if any.
    private Object user; // The reader or writer, which nothing here may keep for longer than a call.

    Codec(Function maker) {
      this.maker = maker;
    }

    synchronized void prepare(Instance instance, Object owner) {
      user = owner;
      try {
        pointerIn(instance, maker.adapter);
      } finally {
        user = null;
      }
    }

    @Override
    long make(Instance instance) {
      long pointer = instance.run(maker.on(user));
      if (connector != null) {
        instance.run(connector.on(user, pointer));
      }
      return pointer;
    }

    @Override
    Call freeing(long freed) {
      return maker.sibling(maker.name.endsWith("Reader") ? "disposeReader" : "disposeWriter").with(freed);
    }

    @Override
    String work() {
      return "the picture that this reader had begun";
    }
  }

  Jpeg(long library) {
    super(library);
  }

  @Override
  long serve(Call call) {
    return switch (call.function.name) {
      case "initIDs", "initReaderIDs", "initWriterIDs" -> setUpWith(call);
      case "initJPEGImageReader", "initJPEGImageWriter" -> handleFor(new Codec(call.function));
      case "disposeReader", "disposeWriter" -> dispose(call.numbers[1]);
      default -> {
        // Toolkit's decoder has no structure, and the library itself refuses one that has been disposed of.
        int index = call.function.types.indexOf('J');
        yield index < 0 || call.numbers[index] == 0 ? instance().run(call) : serveCodec(call, index);
      }
    };
  }

  private long serveCodec(Call call, int index) {
    Codec codec = (Codec) objectOf(call.numbers[index]);
    switch (call.function.name) {
      case "resetReader", "resetWriter", "setSource", "setDest" -> {
        codec.connector = call.function.name.startsWith("set") ? call.function : null;
        codec.runIfMade(call, index);
        codec.rest();
        return 0;
      }
      case "resetLibraryState" -> {
        codec.runIfMade(call, index); // As a failed read unwinds, whose exception must stand.
        return 0;
      }
      case "abortRead", "abortWrite", "clearNativeReadAbortFlag", "readImage", "readImageHeader", "setOutColorSpace",
          "writeImage", "writeTables" -> {
        Instance instance = instance();
        codec.prepare(instance, call.objects[0]);
        return switch (call.function.name) {
          case "readImageHeader" -> codec.use(instance, call, index);
          case "readImage" -> codec.run(instance, withOwnTables(call).through(helper("readImage")), index + 1);
          default -> codec.run(instance, withOwnTables(call), index);
        };
      }
      default -> throw call.function.unknown();
    }
  }

  // The JDK passes tables that all pictures share, and a sandbox can write to any array that it gets.
  private static Call withOwnTables(Call call) {
    Object[] objects = call.objects.clone();
    for (int index = 1; index < objects.length; index++) {
      objects[index] = copyOf(objects[index]);
    }
    return new Call(call.function, objects, call.numbers);
  }

  private static Object copyOf(Object argument) {
    if (argument instanceof Object[] tables) {
      Object[] copy = tables.clone();
      for (int index = 0; index < copy.length; index++) {
        copy[index] = copyOf(copy[index]);
      }
      return copy;
    }
    if (argument instanceof JPEGQTable table) {
      return new JPEGQTable(table.getTable());
    }
    if (argument instanceof JPEGHuffmanTable table) {
      return new JPEGHuffmanTable(table.getLengths(), table.getValues());
    }
    return argument instanceof int[] numbers ? numbers.clone() : argument;
  }
}
