package java.cherijni.jdk;

/** Something that the library has made in its sandbox. It is made again in each instance that is asked to use it. */
abstract class GuestObject {
  private Instance home;
  private long pointer;
  private boolean isInUse;

  /** Gives the pointer. */
  abstract long make(Instance instance);

  /** The call that frees it. */
  abstract Call freeing(long freed);

  /** What a restart loses while it is in use, for a message. */
  String work() {
    return "an object";
  }

  final synchronized long pointerIn(Instance instance, Adapter adapter) {
    if (home != instance) {
      if (home != null && home.number > instance.number) {
        instance.hasEnded = true;
        throw new Replaced();
      }
      if (isInUse) {
        throw adapter.lost(work());
      }
      pointer = make(instance);
      home = instance;
    }
    return pointer;
  }

  /** Makes the call, with the pointer in place of the handle at that index. */
  final long run(Instance instance, Call call, int index) {
    return instance.run(call.withNumber(index, pointerIn(instance, call.function.adapter)));
  }

  /** The same for a call that leaves state in the object. From then until {@link #rest}, it cannot be made again. */
  final long use(Instance instance, Call call, int index) {
    Call actual;
    boolean wasInUse;
    synchronized (this) {
      actual = call.withNumber(index, pointerIn(instance, call.function.adapter));
      wasInUse = isInUse;
      isInUse = true;
    }
    try {
      return instance.run(actual);
    } catch (Replaced replaced) {
      if (!wasInUse) {
        rest();
      }
      throw replaced;
    }
  }

  /** Its state no longer matters. */
  final synchronized void rest() {
    isInUse = false;
  }

  /** Makes a call that only gives up state, unless the object has not been made or has gone with its instance. */
  final void runIfMade(Call call, int index) {
    Instance instance;
    Call actual;
    synchronized (this) {
      instance = home;
      actual = call.withNumber(index, pointer);
    }
    if (instance != null && !instance.runIfAlive(actual)) {
      forget();
    }
  }

  /** For when it is gone, or the library has freed it. */
  final synchronized void forget() {
    home = null;
  }

  synchronized void free() {
    if (home != null && pointer != 0) {
      home.runIfAlive(freeing(pointer));
    }
    home = null;
  }
}
