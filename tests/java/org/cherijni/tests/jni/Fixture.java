package org.cherijni.tests.jni;

/** A member of every type. The libraries name this class and all its members. */
class Fixture {
  static boolean zStatic;
  static byte bStatic;
  static char cStatic;
  static short sStatic;
  static int iStatic;
  static long jStatic;
  static float fStatic;
  static double dStatic;
  static CharSequence lStatic;

  boolean zField;
  byte bField;
  char cField;
  short sField;
  int iField;
  long jField;
  float fField;
  double dField;
  CharSequence lField;

  Fixture() {}

  Fixture(int whole, float part) {
    iField = whole;
    fField = part;
  }

  boolean method(boolean value) {
    return methodStatic(value);
  }

  static boolean methodStatic(boolean value) {
    return !value;
  }

  byte method(byte value) {
    return methodStatic(value);
  }

  static byte methodStatic(byte value) {
    return (byte) (value + 1);
  }

  char method(char value) {
    return methodStatic(value);
  }

  static char methodStatic(char value) {
    return (char) (value + 1);
  }

  short method(short value) {
    return methodStatic(value);
  }

  static short methodStatic(short value) {
    return (short) (value + 1);
  }

  int method(int value) {
    return methodStatic(value);
  }

  static int methodStatic(int value) {
    return value + 1;
  }

  long method(long value) {
    return methodStatic(value);
  }

  static long methodStatic(long value) {
    return value + 1;
  }

  float method(float value) {
    return methodStatic(value);
  }

  static float methodStatic(float value) {
    return value + 1;
  }

  double method(double value) {
    return methodStatic(value);
  }

  static double methodStatic(double value) {
    return value + 1;
  }

  Object method(Object value) {
    return methodStatic(value);
  }

  static Object methodStatic(Object value) {
    return "<" + value + ">";
  }

  void store(int value) {
    storeStatic(value);
  }

  static void storeStatic(int value) {
    iStatic += value;
  }

  void accept(CharSequence value) {
    lField = value;
  }

  static long accept31(long p0, long p1, long p2, long p3, long p4, long p5, long p6, long p7, long p8, long p9,
      long p10, long p11, long p12, long p13, long p14, long p15, long p16, long p17, long p18, long p19, long p20,
      long p21, long p22, long p23, long p24, long p25, long p26, long p27, long p28, long p29, String last) {
    return p0 + p15 + p29 + last.length();
  }

  static void raise() {
    throw new IllegalStateException("raised in Java");
  }

  @Override
  public String toString() {
    return "Fixture " + iField + " " + fField;
  }

  /** Tells a virtual call from a non-virtual one. */
  static final class Derived extends Fixture {
    @Override
    int method(int value) {
      return value - 1;
    }
  }
}
