package java.cherijni.jdk;

/** A native method, of the JDK's or of {@link Helpers}. The agent makes these. */
final class Function {
  final Adapter adapter;
  final long address;
  final Class<?> owner;
  final String name;

  /** A descriptor's letter for each argument of a {@link Call}, with L for any reference. */
  final String types;

  Function(String library, long libraryAddress, long address, Class<?> owner, String name, String types) {
    this.adapter = Adapter.of(library, libraryAddress);
    this.address = address;
    this.owner = owner;
    this.name = name;
    this.types = types;
  }

  /** Where the JDK's call arrives. A reference is returned in the receiver's place. */
  long enter(Object[] objects, long[] numbers) throws Exception {
    Call call = new Call(this, objects, numbers);
    for (;;) {
      try {
        return adapter.serve(call);
      } catch (Replaced replaced) {
        continue;
      }
    }
  }

  /** Another native method of the same class. */
  Function sibling(String other) {
    return adapter.function(owner, other);
  }

  /** Takes the arguments of a static method, with each number as a Long or an Integer. */
  Call with(Object... arguments) {
    return on(owner, arguments);
  }

  Call on(Object receiver, Object... arguments) {
    if (arguments.length != types.length() - 1) {
      throw unknown();
    }
    Call call = new Call(this, new Object[types.length()], new long[types.length()]);
    call.objects[0] = receiver;
    for (int index = 1; index < types.length(); index++) {
      if (types.charAt(index) == 'L') {
        call.objects[index] = arguments[index - 1];
      } else {
        call.numbers[index] = ((Number) arguments[index - 1]).longValue();
      }
    }
    return call;
  }

  Error unknown() {
    return new UnsatisfiedLinkError(
        "cheri-jni does not know this JDK's " + owner.getName() + "." + name + ", so jdk= cannot sandbox it");
  }
}
