package java.cherijni.jdk;

/** A native method, of the JDK's or of {@link Helpers}. The agent makes these. */
final class Function {
  final Adapter adapter;
  final long address;
  final Class<?> owner;
  final String name;

  /** A descriptor's letter for each argument of a {@link Call}, with L for any reference. */
  final String types;

  /** Whether its calls are quicker for crossing as three references and seven numbers, with no arrays. */
  private final boolean isShort;

  // Which argument each of those is. Spare ones are the receiver.
  private final int[] referenceAt;
  private final int[] numberAt;

  Function(
      String library, long libraryAddress, long address, Class<?> owner, String name, String types, boolean isShort) {
    this.adapter = Adapter.of(library, libraryAddress);
    this.address = address;
    this.owner = owner;
    this.name = name;
    this.types = types;
    this.isShort = isShort;
    referenceAt = new int[3];
    numberAt = new int[7];
    for (int index = 0, references = 0; isShort && index < types.length(); index++) {
      if (types.charAt(index) == 'L') {
        referenceAt[references++] = index;
      } else {
        numberAt[index - references] = index;
      }
    }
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

  long enterShort(Object r0, Object r1, Object r2, long n0, long n1, long n2, long n3, long n4, long n5, long n6)
      throws Exception {
    Object[] objects = new Object[types.length()];
    objects[referenceAt[2]] = r2;
    objects[referenceAt[1]] = r1;
    objects[0] = r0;
    long[] given = {n0, n1, n2, n3, n4, n5, n6};
    long[] numbers = new long[types.length()];
    for (int place = 0; place < given.length; place++) {
      numbers[numberAt[place]] = given[place];
    }
    return enter(objects, numbers);
  }

  /** See {@link Agent#call}. */
  long callIn(long instance, Object[] objects, long[] numbers) {
    if (!isShort) {
      return Agent.call(address, instance, objects, numbers);
    }
    int[] at = numberAt;
    return Agent.callShort(address, instance, objects[0], objects[referenceAt[1]], objects[referenceAt[2]],
        numbers[at[0]], numbers[at[1]], numbers[at[2]], numbers[at[3]], numbers[at[4]], numbers[at[5]], numbers[at[6]]);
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
