package org.cherijni.scan;

/** Bad input. The message is for the user. */
final class ScanException extends Exception {
  private static final long serialVersionUID = 1;

  ScanException(String message) {
    super(message);
  }

  ScanException(Place place, String cause) {
    this("cannot scan " + place + ": " + cause);
  }
}
