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

  /** Once it has run, if the function gives a reference. */
  Object result() {
    return objects[0];
  }

  long runUnconfined() {
    return Agent.callUnconfined(function.address, objects, numbers);
  }
}
