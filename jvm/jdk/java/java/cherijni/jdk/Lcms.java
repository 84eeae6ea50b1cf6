package java.cherijni.jdk;

import java.lang.ref.Cleaner;
import java.util.ArrayList;
import java.util.List;

/** liblcms: colour profiles, and the transforms between them. Both can always be made again. */
final class Lcms extends Adapter {
  private final Cleaner cleaner = Cleaner.create();

  /** Its maker's last argument is the object with which the JDK's Disposer would free it. */
  private abstract class Disposable extends GuestObject implements Runnable {
    private long handle;
    private long disposer; // A function in the sandbox.

    final long open(Call maker) {
      if (pointerIn(instance(), Lcms.this) == 0) {
        return 0;
      }
      handle = handleFor(this);
      cleaner.register(maker.objects[maker.objects.length - 1], this);
      return handle;
    }

    // See Disposer_AddRecord in sandbox-classes/jdk/awt.c.
    final long runMaker(Instance instance, Call maker) {
      long[] function = new long[1];
      long pointer = instance.run(maker.withObject(maker.objects.length - 1, function));
      disposer = function[0];
      return pointer;
    }

    @Override
    final Call freeing(long freed) {
      return helper("dispose").with(disposer, freed);
    }

    @Override
    public final void run() {
      dispose(handle);
    }
  }

  private final class Profile extends Disposable {
    private final Call loading; // With its own copy of the bytes, as each edit has.
    private volatile List<Call> edits;

    Profile(Call loading, List<Call> edits) {
      this.loading = loading;
      this.edits = edits;
    }

    @Override
    long make(Instance instance) {
      long pointer = runMaker(instance, withOwnBytes(loading, 1));
      for (Call edit : edits) {
        instance.run(withOwnBytes(edit, 3).withNumber(1, pointer));
      }
      return pointer;
    }

    // The JDK lets one thread at a time do this.
    long edit(Call call) {
      Call kept = withOwnBytes(call, 3);
      run(instance(), withOwnBytes(kept, 3), 1);
      List<Call> all = new ArrayList<>();
      for (Call earlier : edits) {
        if (earlier.intAt(2) != kept.intAt(2)) { // The tag.
          all.add(earlier);
        }
      }
      all.add(kept);
      edits = all;
      return 0;
    }
  }

  private final class Transform extends Disposable {
    private final Call creation;
    private final List<Profile> profiles = new ArrayList<>();
    private final List<List<Call>> editsThen = new ArrayList<>(); // It does not follow later ones.

    Transform(Call creation) {
      this.creation = creation;
      for (long each : (long[]) creation.objects[1]) {
        Profile profile = (Profile) objectOf(each);
        profiles.add(profile);
        editsThen.add(profile.edits);
      }
    }

    // Once it has a handle, the JDK no longer keeps its profiles from being edited meanwhile. So copies stand in.
    @Override
    long make(Instance instance) {
      boolean isFirst = ((Disposable) this).handle == 0;
      List<Profile> copies = new ArrayList<>();
      try {
        long[] pointers = new long[profiles.size()];
        for (int index = 0; index < pointers.length; index++) {
          Profile profile = profiles.get(index);
          if (!isFirst) {
            profile = new Profile(profile.loading, editsThen.get(index));
            copies.add(profile);
          }
          pointers[index] = profile.pointerIn(instance, Lcms.this);
        }
        return runMaker(instance, creation.withObject(1, pointers));
      } finally {
        for (Profile copy : copies) {
          copy.free();
        }
      }
    }
  }

  Lcms(long library) {
    super(library);
  }

  @Override
  long serve(Call call) {
    return switch (call.function.name) {
      case "initLCMS" -> setUpWith(call);
      case "getProfileID" -> instance().run(call);
      case "loadProfileNative" -> new Profile(withOwnBytes(withoutOwner(call), 1), List.of()).open(call);
      case "createNativeTransform" -> new Transform(withoutOwner(call)).open(call);
      case "setTagDataNative" -> ((Profile) objectOf(call.numbers[1])).edit(call);
      case "getProfileDataNative", "getTagNative", "colorConvert" ->
        call.numbers[1] == 0 ? instance().run(call) : objectOf(call.numbers[1]).run(instance(), call, 1);
      default -> throw call.function.unknown();
    };
  }

  private static Call withoutOwner(Call maker) {
    return maker.withObject(maker.objects.length - 1, null);
  }

  // Neither the application nor a sandbox may change what a later instance is given.
  private static Call withOwnBytes(Call call, int index) {
    return call.objects[index] instanceof byte[] bytes ? call.withObject(index, bytes.clone()) : call;
  }
}
