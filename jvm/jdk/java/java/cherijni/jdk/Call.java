package java.cherijni.jdk;

/**
 * A function and its arguments. Index 0 is the receiver's, or the class's. Each argument is in the array for its kind,
 * and a float is there as its bits.
 */
final class Call {
  final Function function;
  final Object[] objects;
  final long[] numbers;

  Call(Function function, Object[] objects, long[] numbers) {
    this.function = function;
    this.objects = objects;
    this.numbers = numbers;
  }

  int intAt(int index) {
    return (int) numbers[index];
  }

  /** Where the first long is. Most functions have a pointer there. */
  int firstLong() {
    int index = function.types.indexOf('J');
    if (index < 0) {
      throw function.unknown();
    }
    return index;
  }

  /** The copy shares this one's references, and so its {@link #result}. */
  Call withNumber(int index, long number) {
    Call copy = new Call(function, objects, numbers.clone());
    copy.numbers[index] = number;
    return copy;
  }

  Call withObject(int index, Object object) {
    Call copy = new Call(function, objects.clone(), numbers);
    copy.objects[index] = object;
    return copy;
  }

  /** The same call of a static method that takes the receiver as its first argument. */
  Call through(Function helper) {
    if (!helper.types.equals('L' + function.types)) {
      throw function.unknown();
    }
    Call shifted = new Call(helper, new Object[objects.length + 1], new long[numbers.length + 1]);
    shifted.objects[0] = helper.owner;
    System.arraycopy(objects, 0, shifted.objects, 1, objects.length);
    System.arraycopy(numbers, 0, shifted.numbers, 1, numbers.length);
    return shifted;
  }

  /** Once it has run, if the function gives a reference. */
  Object result() {
    return objects[0];
  }

  long runUnconfined() {
    return Agent.callUnconfined(function.address, objects, numbers);
  }
}
