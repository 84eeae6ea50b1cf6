package java.cherijni;

import java.util.ArrayList;
import java.util.List;
import jdk.internal.misc.Unsafe;
import org.cherijni.SandboxException.Reason;

/**
 * The heap segments of one critical call. The sandbox gets a copy of each, and no other part of its array. Only the
 * bytes that it changes are copied back, so other threads may write the rest.
 */
final class HeapCopies {
  private static final Unsafe UNSAFE = Checks.UNSAFE;
  private static final long ONES = 0x0101010101010101L;
  private static final int ALIGNMENT = 16;

  private record Argument(Object array, long offset, long size, boolean isReadOnly, int place) {}

  /** Of arguments that overlap or touch, so that C sees them as one memory. */
  private static final class Copy {
    final List<Argument> arguments = new ArrayList<>();
    Object array;
    long offset;
    long end;
    boolean isReadOnly = true;
    long block; // For the sandbox, and then a private one for how it was at first.
    long address;
    long original;
  }

  private final ForeignSandbox sandbox;
  private final List<Copy> copies = new ArrayList<>();

  HeapCopies(ForeignSandbox sandbox) {
    this.sandbox = sandbox;
  }

  void add(Object segment, int place) throws Throwable {
    Argument argument = new Argument(Foreign.baseOf(segment), Foreign.offsetOf(segment), Segments.lengthOf(segment),
        Segments.isReadOnly(segment), place);
    Copy copy = new Copy();
    copy.array = argument.array;
    copy.offset = argument.offset;
    copy.end = argument.offset + argument.size;
    copy.isReadOnly = argument.isReadOnly;
    copy.arguments.add(argument);
    for (int index = copies.size(); index-- > 0;) {
      Copy other = copies.get(index);
      if (other.array == copy.array && other.offset <= copy.end && copy.offset <= other.end) {
        copy.offset = Math.min(copy.offset, other.offset);
        copy.end = Math.max(copy.end, other.end);
        copy.isReadOnly &= other.isReadOnly;
        copy.arguments.addAll(copies.remove(index).arguments);
      }
    }
    copies.add(copy);
  }

  /** Puts each argument's pointer in its place. */
  void lend(long[] words) throws Throwable {
    for (Copy copy : copies) {
      long size = copy.end - copy.offset;
      copy.block = Agent.allocate(sandbox.half, size + ALIGNMENT);
      copy.original = Agent.allocate(Site.NO_HALF, size + 1);
      copy.address = copy.block + (sandbox.isCapability ? 0 : copy.offset % ALIGNMENT);
      UNSAFE.copyMemory(copy.array, copy.offset, null, copy.original, size);
      UNSAFE.copyMemory(copy.original, copy.address, size);
      long pointer = copy.address;
      if (sandbox.isCapability || !Regions.isInPool(pointer)) {
        Object segment = Foreign.segment(0, 0);
        Segments.show(segment, copy.address, size, copy.isReadOnly);
        pointer = sandbox.lend(sandbox.bufferOf(segment));
      }
      for (Argument argument : copy.arguments) {
        words[argument.place] = pointer + (argument.offset - copy.offset);
      }
    }
  }

  void takeBack() {
    boolean hasWrittenReadOnly = false;
    for (Copy copy : copies) {
      for (Argument argument : copy.arguments) {
        if (!argument.isReadOnly && copyChanges(copy, argument.offset - copy.offset, argument.size, true)) {
          Marks.WRITTEN.addArray(copy.array, sandbox);
        }
      }
      for (Argument argument : copy.arguments) {
        hasWrittenReadOnly |=
            argument.isReadOnly && copyChanges(copy, argument.offset - copy.offset, argument.size, false);
      }
    }
    if (hasWrittenReadOnly) {
      sandbox.refuse(Reason.PERMISSION, "wrote to its copy of a read-only heap segment, whose array is unchanged");
    }
  }

  // Says whether there were any. Those that it copies no longer count as changes.
  private static boolean copyChanges(Copy copy, long start, long size, boolean mayWrite) {
    boolean hasChanged = false;
    long end = start + size;
    for (long at = start; at < end; at += 8) {
      if (end - at >= 8) {
        long now = UNSAFE.getLong(copy.address + at);
        long difference = now ^ UNSAFE.getLong(copy.original + at);
        if (difference == 0) {
          continue;
        }
        if (mayWrite && (difference - ONES & ~difference & ONES << 7) == 0) { // Every byte differs.
          UNSAFE.putLongUnaligned(copy.array, copy.offset + at, now);
          UNSAFE.putLong(copy.original + at, now);
          hasChanged = true;
          continue;
        }
      }
      for (long each = at; each < Math.min(end, at + 8); each++) {
        byte now = UNSAFE.getByte(copy.address + each);
        if (now != UNSAFE.getByte(copy.original + each)) {
          hasChanged = true;
          if (mayWrite) {
            UNSAFE.putByte(copy.array, copy.offset + each, now);
            UNSAFE.putByte(copy.original + each, now);
          }
        }
      }
    }
    return hasChanged;
  }

  void free() {
    for (Copy copy : copies) {
      UNSAFE.freeMemory(copy.block);
      UNSAFE.freeMemory(copy.original);
    }
  }
}
