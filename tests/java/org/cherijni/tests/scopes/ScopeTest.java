package org.cherijni.tests.scopes;

import static org.cherijni.tests.support.Faults.assertFault;
import static org.junit.jupiter.api.Assertions.assertEquals;

import java.lang.ref.Reference;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Phaser;
import org.cherijni.Sandbox.Scope;
import org.cherijni.SandboxException.Reason;
import org.cherijni.Sandboxes;
import org.cherijni.tests.support.Await;
import org.cherijni.tests.support.Threads;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class ScopeTest {
  @BeforeEach
  void reset() {
    Sandboxes.resetGlobalSandbox("first_state");
    Sandboxes.resetGlobalSandbox("second_state");
  }

  private static int first(State state, Scope scope, int value) {
    return switch (scope) {
      case Global -> state.global(value);
      case Object -> state.object(value);
      case Method -> state.method(value);
    };
  }

  private static int another(State state, boolean sameClass, Scope scope, int value) {
    return switch (scope) {
      case Global -> sameClass ? state.siblingGlobal(value) : state.secondGlobal(value);
      case Object -> sameClass ? state.siblingObject(value) : state.secondObject(value);
      case Method -> sameClass ? state.siblingMethod(value) : state.secondMethod(value);
    };
  }

  /** Table 1 of the paper. A 0 also shows that JNI_OnLoad ran exactly once in the second call's instance. */
  @ParameterizedTest(name = "same object {0}, same class {1}, {2}: shared {3}")
  @CsvSource({"true, true, Global, true", "true, true, Object, true", "true, true, Method, false",
      "true, false, Global, false", "true, false, Object, false", "true, false, Method, false",
      "false, true, Global, true", "false, true, Object, false", "false, true, Method, false",
      "false, false, Global, false", "false, false, Object, false", "false, false, Method, false"})
  void
  sharing(boolean sameObject, boolean sameClass, Scope scope, boolean shared) {
    State state = new State();
    assertEquals(0, first(state, scope, 42));
    assertEquals(shared ? 42 : 0, another(sameObject ? state : new State(), sameClass, scope, 7));
  }

  @Test
  void differentScopesShareNothing() {
    State state = new State();
    for (Scope scope : Scope.values()) {
      assertEquals(0, first(state, scope, 1 + scope.ordinal()));
    }
    assertEquals(1, state.global(0));
    assertEquals(2, state.object(0));
  }

  @Test
  void staticMethodInObjectScopeBelongsToItsClass() {
    State.ofClass(5);
    assertEquals(0, new State().object(1));
    assertEquals(5, State.ofClass(0));
    Sandboxes.close(State.class);
  }

  @Test
  void faultResetsOnlyThatObjectsSandbox() {
    State victim = new State();
    State other = new State();
    victim.object(1);
    victim.global(2);
    other.object(3);
    assertFault(Reason.ABORT, victim::abortObject);
    assertEquals(List.of(0, 2, 3), List.of(victim.object(0), victim.global(0), other.object(0)));
  }

  @Test
  void methodSandboxesNestAndRunInParallel() {
    State state = new State();
    assertEquals(
        1, state.methodAround(1, () -> assertEquals(2, state.methodAround(2, () -> assertEquals(0, state.method(3))))));

    Phaser allInside = new Phaser(4);
    Threads.runAll(Threads.PLATFORM, 4,
        index -> assertEquals(index + 1, state.methodAround(index + 1, allInside::arriveAndAwaitAdvance)));
  }

  @Test
  void methodSandboxInheritsNoMemory() {
    for (int call = 0; call < 5; call++) {
      assertEquals(0, new State().methodFindsResidue());
    }
  }

  @Test
  void objectSandboxGoesWithItsObject() {
    Await.collectingUntil("earlier tests' objects are gone", () -> instances() == 0);
    State kept = new State();
    kept.secondObject(9);
    List<State> dropped = new ArrayList<>(List.of(new State(), new State(), new State()));
    dropped.forEach(state -> state.secondObject(1));
    assertEquals(4, instances());
    dropped.clear();
    Await.collectingUntil("three are freed", () -> instances() == 1);
    assertEquals(9, kept.secondObject(0));
  }

  @Test
  void closingFreesAnObjectsSandboxesAtOnce() {
    Await.collectingUntil("earlier tests' objects are gone", () -> instances() == 0);
    State state = new State();
    state.object(1);
    state.secondObject(2);
    state.global(3);
    assertEquals(1, instances());
    Sandboxes.close(state);
    Sandboxes.close(state);
    assertEquals(0, instances());
    assertEquals(List.of(0, 0, 3), List.of(state.object(0), state.secondObject(0), state.global(0)));
    Reference.reachabilityFence(state);
  }

  private static long instances() {
    return Sandboxes.statistics("second_state").instances();
  }
}
