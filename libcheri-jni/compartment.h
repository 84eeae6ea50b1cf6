// Sandbox classes and their instances, whatever their kind.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "libcheri-jni/abi/arguments.h"
#include "libcheri-jni/fault.h"
#include "libcheri-jni/guest.h"

namespace cheri_jni {

namespace binary {
class BorrowedBuffers;
class LastingRegion;
class LibraryFile;
}  // namespace binary

// A function that the host may enter. It is valid in the instance that gave it, and in all instances of a class whose
// `has_stable_symbols` says so.
struct EntryPoint {
  Word value;
};

// Whoever created an instance. It outlives the instance.
class Owner {
 public:
  virtual ~Owner() = default;

  // A thread that the sandbox started needs the embedder. Called on a new host thread, to run `serve` on it.
  virtual void adopt_thread(const std::function<void(Host&)>& serve) = 0;

  // As in Host, on any thread and at little cost.
  [[nodiscard]] virtual bool wants_requests() { return true; }

  // For a binary sandbox that has a Java half: the region that its instances share with that half, one after another.
  [[nodiscard]] virtual std::shared_ptr<binary::LastingRegion> lasting_region() { return nullptr; }

  // The instance died with no call in progress to report it. Must not destroy the instance before returning.
  virtual void report(const Fault& fault) = 0;
};

struct Usage {
  std::uint64_t memory = 0;                 // Bytes that count against the limit.
  std::uint64_t quarantined_slots = 0;      // Revoked, and waiting for a scan.
  std::uint64_t processor_nanoseconds = 0;  // So far, but for what ran on the embedder's own threads.
};

// What a number is to an instance.
enum class Address : std::uint8_t {
  kNone,
  kOwn,     // It points into the instance's memory,
  kStale,   // or a predecessor's, if the kind of sandbox can tell,
  kOfJava,  // or into memory that Java shares with it.
};

// One copy of a class's state. Thread-safe. Its owner destroys it only when no call is in progress.
class Instance {
 public:
  virtual ~Instance() = default;

  // Runs the C constructors. Once, before any call; throws Fault.
  virtual void start(Host& host) = 0;

  // Loads a library that was added to the class, and runs its constructors. After `start`. If the loader refuses it,
  // this throws a Fault that spares the instance.
  virtual void load(const std::string& /*path*/, Host& /*host*/) { throw SetupError("it runs only one library"); }

  // Exported symbols: "NAME" is the first library's, and "PATH/NAME" another's.
  // `signature` is as in abi/arguments.h; where a function is known to disagree with it, these throw
  // SetupError and Fault respectively. A function may leave out trailing parameters.
  virtual std::optional<EntryPoint> find_function(std::string_view name, std::string_view signature) = 0;
  virtual EntryPoint check_function(GuestPointer function, std::string_view signature) = 0;
  virtual std::optional<Word> find_data(std::string_view name) = 0;

  // After `start`. Costs next to nothing.
  [[nodiscard]] virtual Address classify(Word /*value*/) const { return Address::kNone; }

  // Keeps one of its own pointers from naming another object once it is freed, or says that it cannot. Throws Fault.
  [[nodiscard]] virtual bool pin(Word /*pointer*/) { return true; }

  // Calls may nest and run in parallel. A Fault ends the instance: its other calls, and all later ones, throw too.
  virtual abi::Result call(EntryPoint function, const abi::Arguments& arguments, Host& host) = 0;

  // Does what C does at a normal exit: runs atexit handlers and destructors, and flushes streams. It is a call like any
  // other, so they may use JNI, and `terminate` ends it. Once after `start`; other calls may be in progress. Throws
  // Fault.
  virtual void finish(Host& /*host*/) {}

  // False if `finish` is known to have nothing to do. Costs next to nothing.
  [[nodiscard]] virtual bool needs_finish() const { return true; }

  // Ends the instance from any thread. Each call in progress throws `cause` as soon as it is not inside Host::serve.
  // Does not wait for them.
  virtual void terminate(const Fault& cause) = 0;
  [[nodiscard]] virtual bool has_ended() const = 0;

  // Returns an idle instance to how it was before `start`, or says that it cannot. Old pointers stay dead.
  virtual bool recycle() = 0;

  // Revokes a loan from `lend_copy` or `lend_fixed`, from any thread. Throws Fault, with the loan ended, if the sandbox
  // is only now found to have written outside it.
  virtual void end_loan(Word pointer) = 0;

  // A started binary sandbox has direct buffers lent into its region through this, and not by `lend_fixed`.
  [[nodiscard]] virtual binary::BorrowedBuffers* borrowed_buffers() { return nullptr; }

  // Says which of `candidates` (sealed handles, and loans' pointers) the sandbox's memory or threads still mention,
  // and frees revoked slots that nothing mentions. A kind that cannot tell says that all are mentioned. Never called
  // from inside a call.
  virtual std::vector<bool> scan(std::span<const Word> candidates) = 0;

  [[nodiscard]] virtual Usage usage() const = 0;
};

// Loaded code. Thread-safe, and outlives its instances.
class SandboxClass {
 public:
  virtual ~SandboxClass() = default;

  // Runs none of the class's code. Pointers that `predecessor` gave out name nothing in the new instance; it may still
  // have calls in progress. Throws SetupError or Fault.
  virtual std::unique_ptr<Instance> instantiate(Owner& owner, Instance* predecessor) = 0;

  // Lets its instances load one more shared library. Throws SetupError.
  virtual void add_library(const std::shared_ptr<const binary::LibraryFile>& /*file*/) {
    throw SetupError("it runs only one library");
  }

  // Whether the class's first library exports a symbol of this name.
  [[nodiscard]] virtual bool exports(std::string_view name) const = 0;

  // Whether one of the class's files holds `text` followed by a NUL, outside what we added to it ourselves.
  [[nodiscard]] virtual bool contains_string(std::string_view text) const = 0;

  // Whether it holds `text` anywhere among strings that run together with no NUL, as those of Rust and Go do.
  [[nodiscard]] virtual bool contains_packed_text(std::string_view /*text*/) const { return false; }

  // For a thread that is in no call, and would end only after the instances have finished. Runs its thread-local
  // destructors in them now, so that they come before the exit handlers. May do so for other classes too.
  virtual void end_thread_early() {}

  // Whether entry points and data symbols are the same in every instance.
  [[nodiscard]] virtual bool has_stable_symbols() const = 0;
};

}  // namespace cheri_jni
