package org.cherijni.tests.scopes;

import org.cherijni.Sandbox;
import org.cherijni.Sandbox.Scope;

/** Most of these store a value and give the one that their sandbox had before. */
final class State {
  @Sandbox(scope = Scope.Global, SandboxClass = "first_state") native int global(int value);
  @Sandbox(scope = Scope.Object, SandboxClass = "first_state") native int object(int value);
  @Sandbox(scope = Scope.Method, SandboxClass = "first_state") native int method(int value);
  @Sandbox(scope = Scope.Global, SandboxClass = "first_state") native int siblingGlobal(int value);
  @Sandbox(scope = Scope.Object, SandboxClass = "first_state") native int siblingObject(int value);
  @Sandbox(scope = Scope.Method, SandboxClass = "first_state") native int siblingMethod(int value);
  @Sandbox(scope = Scope.Global, SandboxClass = "second_state") native int secondGlobal(int value);
  @Sandbox(scope = Scope.Object, SandboxClass = "second_state") native int secondObject(int value);
  @Sandbox(scope = Scope.Method, SandboxClass = "second_state") native int secondMethod(int value);

  @Sandbox(scope = Scope.Object, SandboxClass = "first_state") static native int ofClass(int value);
  @Sandbox(scope = Scope.Object, SandboxClass = "first_state") native void abortObject();
  @Sandbox(scope = Scope.Method, SandboxClass = "first_state") native int methodAround(int value, Runnable callback);
  @Sandbox(scope = Scope.Method, SandboxClass = "first_state") native int methodFindsResidue();
}
