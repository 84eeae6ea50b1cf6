package org.cherijni;

/** A call into or out of a {@link Domain} could not be made, or its outcome could not be passed back. */
public class DomainException extends RuntimeException {
  private static final long serialVersionUID = 1L;

  DomainException(String message, Throwable cause) {
    super(message, cause);
  }
}
