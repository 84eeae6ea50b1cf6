package java.cherijni.jdk;

import java.awt.geom.GeneralPath;
import java.awt.geom.PathIterator;
import java.lang.ref.WeakReference;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import org.cherijni.SandboxException;

/**
 * libfontmanager's scalers (FreeType) and faces (HarfBuzz), which can always be made again. Glyphs and scalers'
 * contexts are copied into memory of the JVM's, where the JDK's unconfined code draws and frees them.
 */
final class Fonts extends Adapter {
  // The C structure of a glyph. Its pixels follow it.
  private static final int WIDTH = 8;
  private static final int HEIGHT = 10;
  private static final int ROW_BYTES = 12;
  private static final int CORNER = 16;
  private static final int MEASURES_SIZE = 24;
  private static final int PIXELS_POINTER = 32;
  private static final int GLYPH_SIZE = 40;

  private static final int MOST_GLYPHS = 1 << 24; // The JDK keeps other things in a glyph code's top byte.

  // In the JVM a context is the arguments that it was made from: a matrix of four doubles, and four numbers.
  private static final int CONTEXT_SIZE = 64;

  private volatile long nullContext;

  /** It does not keep its maker's arguments alive, as the JDK disposes of it when the font goes. */
  private abstract static class FontObject extends GuestObject {
    private final Call maker;
    private final WeakReference<Object> receiver;
    private final WeakReference<Object> font;

    FontObject(Call maker) {
      this.maker = maker.withObject(0, null).withObject(1, null);
      receiver = new WeakReference<>(maker.objects[0]);
      font = new WeakReference<>(maker.objects[1]);
    }

    final Function sibling(String name) {
      return maker.function.sibling(name);
    }

    @Override
    long make(Instance instance) {
      return instance.run(maker.withObject(0, receiver.get()).withObject(1, font.get()));
    }
  }

  private static final class Face extends FontObject {
    Face(Call maker) {
      super(maker);
    }

    @Override
    Call freeing(long freed) {
      return sibling("disposeFace").with(freed);
    }
  }

  /** The JDK makes one call at a time for a scaler. */
  private final class Scaler extends FontObject {
    private SandboxException unthrown;
    private Object disposer;

    // The last context that it was used with.
    private Instance contextHome;
    private ByteBuffer contextArguments;
    private long context;

    Scaler(Call maker) {
      super(maker);
    }

    @Override
    Call freeing(long freed) {
      return sibling("disposeNativeScaler").on(disposer, null, freed);
    }

    long contextIn(Instance instance, Object owner, ByteBuffer arguments) {
      if (contextHome != instance || !arguments.equals(contextArguments)) {
        freeContext();
        double[] matrix = new double[4];
        arguments.asDoubleBuffer().get(matrix);
        context = instance.run(sibling("createScalerContextNative")
                .on(owner, 0, matrix, arguments.getLong(32), arguments.getLong(40), arguments.getLong(48),
                    arguments.getLong(56)));
        contextArguments = ByteBuffer.allocate(CONTEXT_SIZE).put(0, arguments, 0, CONTEXT_SIZE);
        contextHome = instance;
      }
      return context;
    }

    void freeContext() {
      if (contextHome != null) {
        contextHome.runIfAlive(helper("free").with(context));
        contextHome = null;
      }
    }
  }

  Fonts(long library) {
    super(library);
  }

  @Override
  long serve(Call call) throws ClassNotFoundException {
    return switch (call.function.name) {
      case "initIDs" -> {
        if (call.function.owner.getName().equals("sun.font.SunFontManager")) {
          call.runUnconfined(); // Drawing needs these IDs too.
        }
        yield setUpWith(call);
      }
      case "createFace" -> handleFor(new Face(call.withNumber(2, 0)));
      case "shape" -> objectOf(call.numbers[call.firstLong()]).run(instance(), call, call.firstLong());
      case "disposeFace" -> dispose(call.numbers[1]);
      case "initNativeScaler" -> openScaler(call);
      case "disposeNativeScaler" -> closeScaler(call, call.numbers[2]);
      case "createScalerContextNative" -> newContext(call);
      case "getGlyphCodeNative", "getMissingGlyphCodeNative", "getNumGlyphsNative", "getUnitsPerEMNative" ->
        serveScaler(call, call.firstLong(), false);
      case "getFontMetricsNative", "getGlyphAdvanceNative", "getGlyphImageNative", "getGlyphMetricsNative",
          "getGlyphOutlineBoundsNative", "getGlyphOutlineNative", "getGlyphPointNative",
          "getGlyphVectorOutlineNative" ->
        serveScaler(call, 3, true);
      default -> throw call.function.unknown();
    };
  }

  // The JDK would hide a fault here, and take the font for a bad one for good. So the first use throws it.
  private long openScaler(Call call) {
    Scaler scaler = new Scaler(call);
    try {
      if (scaler.pointerIn(instance(), this) == 0) {
        return 0;
      }
    } catch (SandboxException fault) {
      scaler.unthrown = fault;
    }
    return handleFor(scaler);
  }

  private long closeScaler(Call call, long handle) {
    Scaler scaler = (Scaler) objectOf(handle);
    scaler.freeContext();
    scaler.disposer = call.objects[0];
    return dispose(handle);
  }

  private Scaler scalerOf(long handle) {
    Scaler scaler = (Scaler) objectOf(handle);
    SandboxException fault = scaler.unthrown;
    if (fault != null) {
      scaler.unthrown = null;
      throw fault;
    }
    return scaler;
  }

  private long newContext(Call call) {
    ByteBuffer arguments = ByteBuffer.allocate(CONTEXT_SIZE);
    arguments.asDoubleBuffer().put((double[]) call.objects[2], 0, 4);
    arguments.asLongBuffer().put(4, call.numbers, 3, 4);
    if (scalerOf(call.numbers[1]).contextIn(instance(), call.objects[0], arguments) == 0) {
      return 0;
    }
    long address = allocate(CONTEXT_SIZE);
    Agent.view(address, CONTEXT_SIZE).put(arguments);
    return address;
  }

  // The scaler is at `index`, and its context, if it takes one, before that.
  private long serveScaler(Call call, int index, boolean hasContext) throws ClassNotFoundException {
    long handle = call.numbers[index];
    Scaler scaler = handle == 0 ? null : scalerOf(handle);
    Instance instance = instance();
    Call actual = call.withNumber(index, scaler == null ? 0 : scaler.pointerIn(instance, this));
    if (scaler != null && actual.numbers[index] == 0) {
      scaler.forget();
      throw lost("a font that cannot be opened again");
    }
    if (hasContext) {
      // In the sandbox, the null context is a null pointer.
      long context = call.numbers[index - 1];
      actual.numbers[index - 1] = scaler == null || isNullContext(context)
          ? 0
          : scaler.contextIn(instance, call.objects[0], Agent.view(context, CONTEXT_SIZE));
    }
    long result;
    try {
      result = instance.run(actual);
    } catch (Exception error) {
      if (scaler != null && error.getClass().getName().equals("sun.font.FontScalerException")) {
        scaler.forget(); // The library has freed it, and the JDK will not use it again.
        closeScaler(call, handle);
      }
      throw error;
    }
    return checked(call, instance, result);
  }

  private boolean isNullContext(long context) throws ClassNotFoundException {
    if (nullContext == 0) {
      nullContext = function(Class.forName("sun.font.NullFontScaler"), "getNullScalerContext").with().runUnconfined();
    }
    return context == 0 || context == nullContext;
  }

  private long checked(Call call, Instance instance, long result) {
    switch (call.function.name) {
      case "getGlyphImageNative" -> {
        return result == 0 ? 0 : copyGlyph(instance, result);
      }
      case "getNumGlyphsNative" -> {
        if ((int) result < 0 || (int) result > MOST_GLYPHS) {
          throw instance.refuse("a font of " + (int) result + " glyphs");
        }
      }
      case "getGlyphOutlineNative", "getGlyphVectorOutlineNative" ->
        call.objects[0] = copyOutline(instance, call.result());
      default -> {
      }
    }
    return result;
  }

  private long copyGlyph(Instance instance, long glyph) {
    Call taking = helper("takeGlyph").with(glyph);
    instance.run(taking);
    // The sandbox may still be changing the array, so each measure is read once.
    byte[] bytes = (byte[]) taking.result();
    if (bytes == null || bytes.length < MEASURES_SIZE) {
      throw instance.refuse("a glyph with no measures");
    }
    ByteBuffer given = ByteBuffer.wrap(bytes).order(ByteOrder.nativeOrder());
    char width = given.getChar(WIDTH);
    char height = given.getChar(HEIGHT);
    char rowBytes = given.getChar(ROW_BYTES);
    int size = bytes.length - MEASURES_SIZE;
    if (width > rowBytes || size != (long) rowBytes * height || size > 1 << 30) {
      throw instance.refuse(
          "a glyph of " + (int) width + " by " + (int) height + " pixels in rows of " + (int) rowBytes + " bytes");
    }
    // The drawing code infers the format, and reads up to four bytes for each pixel of a row, from two bytes in.
    int capacity = GLYPH_SIZE + size + 4 * width + 2;
    long address = allocate(capacity);
    ByteBuffer copy = Agent.view(address, capacity).order(ByteOrder.nativeOrder());
    copy.put(0, bytes, 0, WIDTH).putChar(WIDTH, width).putChar(HEIGHT, height).putChar(ROW_BYTES, rowBytes);
    copy.put(CORNER, bytes, CORNER, MEASURES_SIZE - CORNER).put(GLYPH_SIZE, bytes, MEASURES_SIZE, size);
    copy.putLong(PIXELS_POINTER, size == 0 ? 0 : address + GLYPH_SIZE);
    return address;
  }

  // The library hands the constructor its arrays and their counts, which Java 2D's unconfined code may come to read.
  private static GeneralPath copyOutline(Instance instance, Object given) {
    try {
      GeneralPath copy = new GeneralPath((GeneralPath) given);
      float[] points = new float[6];
      for (PathIterator segments = copy.getPathIterator(null); !segments.isDone(); segments.next()) {
        segments.currentSegment(points);
      }
      return copy;
    } catch (RuntimeException malformed) {
      throw instance.refuse("a malformed outline");
    }
  }

  private static long allocate(int size) {
    long address = Agent.allocate(size);
    if (address == 0) {
      throw new OutOfMemoryError();
    }
    return address;
  }
}
