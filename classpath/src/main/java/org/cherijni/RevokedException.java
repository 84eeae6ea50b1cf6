package org.cherijni;

/** A capability has been revoked, or the domain on either side of a call has been terminated. */
public final class RevokedException extends DomainException {
  private static final long serialVersionUID = 1L;

  RevokedException(String message, Throwable cause) {
    super(message, cause);
  }
}
