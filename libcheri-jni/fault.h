// The two ways in which using a sandbox fails.
#pragma once

#include <cstdint>
#include <new>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "libcheri-jni/support/setup_error.h"

namespace cheri_jni {

// Java sees these as SandboxException.Reason, in the same order.
enum class Reason : std::uint8_t {
  kOutOfBounds,
  kNullPointer,
  kUseAfterFree,    // Also a released buffer, a revoked one, and a local whose function has returned.
  kInvalidFree,     // Twice, or of something that malloc did not return.
  kInvalidPointer,  // Forged, sealed, or another thread's.
  kPermission,      // A write to read-only memory, or a pointer loaded from or stored in a Java buffer.
  kBadIndirectCall,
  kStackOverflow,
  kArithmetic,
  kUndefinedBehavior,
  kAbort,  // Also a failed assertion, and JNI's FatalError.
  kExit,
  kBusError,       // A mapped file was truncated.
  kInvalidHandle,  // A reference or ID that is forged, of the wrong kind, someone else's, or ended.
  kTypeMismatch,
  kJniMisuse,  // Any other breach of JNI's rules.
  kAccessDenied,
  kLimitExceeded,
  kTimeout,
  kTerminated,  // By Java, or because another call in the same instance faulted.
  kCrash,       // A process sandbox died of a signal, or broke the protocol.
  kUnavailable  // The sandbox class or the function could not be loaded.
};

struct NativeFrame {
  std::string function;
  std::string file;  // Empty if unknown.
  std::uint32_t line = 0;
};

// Ends a call, and as a rule its instance. The message does not name the sandbox: whoever reports it does.
class Fault : public std::runtime_error {
 public:
  Fault(Reason reason, const std::string& message) : std::runtime_error(message), reason_(reason) {}

  [[nodiscard]] Reason reason() const { return reason_; }
  [[nodiscard]] const std::vector<NativeFrame>& frames() const { return frames_; }  // Innermost first.
  void set_frames(std::vector<NativeFrame> frames) { frames_ = std::move(frames); }

  // False if the instance gave up this one call and carries on.
  [[nodiscard]] bool ends_instance() const { return ends_instance_; }
  void spare_instance() { ends_instance_ = false; }

  // True if the instance could not start for a ResourceShortage.
  [[nodiscard]] bool is_shortage() const { return is_shortage_; }
  void mark_as_shortage() { is_shortage_ = true; }

 private:
  Reason reason_;
  std::vector<NativeFrame> frames_;
  bool ends_instance_ = true;
  bool is_shortage_ = false;
};

// In a handler: the exception as a Fault. This is the only place that gives a Reason to the host's own failures.
[[gnu::cold]] inline Fault current_fault() {
  try {
    throw;
  } catch (const Fault& fault) {
    return fault;
  } catch (const ResourceShortage& error) {
    Fault fault(Reason::kUnavailable, error.what());
    fault.mark_as_shortage();
    return fault;
  } catch (const SetupError& error) {
    return {Reason::kUnavailable, error.what()};
  } catch (const std::bad_alloc&) {
    return {Reason::kLimitExceeded, "the JVM's process is out of memory"};
  } catch (const std::exception& error) {
    // The standard library throws these when it is refused a thread, a descriptor or room.
    return {Reason::kLimitExceeded, std::string("the JVM's process could not serve it: ") + error.what()};
  } catch (...) {
    return {Reason::kUnavailable, "its host failed"};
  }
}

}  // namespace cheri_jni
