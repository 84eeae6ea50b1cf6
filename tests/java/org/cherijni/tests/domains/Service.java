package org.cherijni.tests.domains;

import java.io.IOException;
import java.util.List;
import java.util.Optional;
import java.util.function.UnaryOperator;

/** What the tests share with a domain. */
public interface Service {
  /** In the order of plug_in.c. */
  enum Action { COUNT, CRASH, SPIN, FILL, WORK }

  /** Not Serializable. */
  record Parcel(Optional<String> label, List<int[]> contents, Runnable callback) {}

  int callAnnotated(Action action);

  int callLoaded(Action action);

  boolean createFromC(String path);

  int countInJava();

  boolean canLoad(String className);

  boolean hasOwnContextLoader();

  /** Keeps its argument, and gives the one before. */
  Object swap(Object value);

  Object ownObject();

  Object ownClass();

  /** A path of the domain's own class, in the default file system. */
  Object ownPath();

  /** Opens a library through the foreign-function API, and gives what that threw, or null. */
  String openAsForeign(String path);

  void throwOwnException() throws IOException;

  /** A capability of the domain's, which `revokeOwn` revokes. */
  UnaryOperator<String> shouter();

  void revokeOwn();

  void runThenSleep(Runnable first);

  void runThenCall(Runnable first, Action action);

  /** Starts a thread that calls `tick` until that throws, and then ends. */
  void startTicking(Runnable tick);

  /** Starts a thread of the domain's own class that calls `first`, and sleeps until it is interrupted. */
  void startSleeping(Runnable first);

  /** Leaves its classes wherever libraries do. */
  void litter();

  static Class<?>[] classes() {
    return new Class<?>[] {Service.class, Action.class, Parcel.class};
  }
}
