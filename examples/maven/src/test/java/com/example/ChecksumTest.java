package com.example;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import org.cherijni.SandboxException;
import org.junit.jupiter.api.Test;

class ChecksumTest {
  private final byte[] data = {1, 2, 3};

  @Test
  void sumsBytes() {
    assertEquals(1026, Checksum.of(data, 3));
  }

  @Test
  void cannotReadPastTheEnd() {
    SandboxException fault = assertThrows(SandboxException.class, () -> Checksum.of(data, 4));
    assertEquals(SandboxException.Reason.OUT_OF_BOUNDS, fault.reason());
  }
}
