// What all the instances of one sandbox share. It knows nothing of them: see lifecycle/sandbox.h for the part that
// does.
#pragma once

#include <jni.h>

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "jvm/agent/instance/domain.h"
#include "jvm/agent/instance/pointer_map.h"
#include "jvm/agent/reporting/fault_log.h"
#include "jvm/agent/reporting/monitoring.h"
#include "jvm/agent/reporting/statistics.h"
#include "jvm/boundary/boundary.h"
#include "jvm/jdk/jni_support.h"
#include "libcheri-jni/compartment.h"

namespace cheri_jni::agent {

// A loaded sandbox class. Its instances keep it alive.
struct Code {
  // The descriptor numbers that those instances leave to Java. With the code goes all that could use them.
  std::shared_ptr<const Authority> retired_numbers;
  std::unique_ptr<boundary::Delegate> delegate;
  std::unique_ptr<SandboxClass> sandbox_class;
  std::unique_ptr<boundary::Library> library;
  std::shared_ptr<binary::LastingRegion> region;  // Under libs=: what it shares with its Java half. Set before it runs.
  GlobalReference foreign;                        // Its Java object for the foreign-function API, once it has one.
};

// A sandbox's code, from when it is loaded until it is unloaded. Thread-safe.
class LoadedCode {
 public:
  LoadedCode(const Domain& domain, const Authority& authority) : domain_(domain), authority_(authority) {}

  // Does nothing if another thread was first, or the domain has ended. `loaded_by` is the class that the JDK loads a
  // library for, or null.
  void set(JNIEnv* env, std::shared_ptr<Code> code, jclass loaded_by);
  bool clear();  // Says whether there was any.

  [[nodiscard]] std::shared_ptr<Code> get();  // Throws SetupError if there is none.
  [[nodiscard]] bool is_loaded();
  [[nodiscard]] bool has_lost_its_loader(JNIEnv* env);

 private:
  const Domain& domain_;
  const Authority& authority_;
  std::mutex mutex_;
  std::shared_ptr<Code> code_;
  GlobalReference loaded_by_;
};

// The limit on a sandbox's running instances. Thread-safe.
class InstanceLimit {
 public:
  // One instance has been counted. SandboxInstance::start needs this.
  class Admission {
   public:
    Admission(Admission&&) = default;
    Admission& operator=(Admission&&) = default;

   private:
    friend InstanceLimit;
    explicit Admission() = default;
  };

  explicit InstanceLimit(std::uint64_t most) : most_(most) {}

  [[nodiscard]] std::optional<Admission> admit() {
    std::uint64_t count = count_;
    while (count < most_ && !count_.compare_exchange_weak(count, count + 1)) {
    }
    return count < most_ ? std::optional(Admission()) : std::nullopt;
  }
  void release() { --count_; }

  [[nodiscard]] std::uint64_t count() const { return count_; }

 private:
  const std::uint64_t most_;
  std::atomic<std::uint64_t> count_ = 0;
};

// Thread-safe. It lives as long as its domain.
struct SandboxBase {
  enum class Origin : std::uint8_t { kAnnotation, kLibrary };

  SandboxBase(Domain& owner, Authority& configured, Origin source, std::size_t number);

  [[nodiscard]] const Policy& policy() const { return authority.policy(); }

  // See dispatch/fast_path.h. Whoever changes what a fast path takes for granted calls this afterwards.
  void close_fast_paths();

  // For Global and for Object scope. No number is used twice, by either or by any other sandbox.
  std::atomic<std::uint64_t> fast_path_version;
  std::atomic<std::uint64_t> object_fast_path_version;

  // The latest Global instance's, for the Java half's raw accesses.
  void set_pointers(std::shared_ptr<const PointerMap> pointers);
  [[nodiscard]] Word map_pointer(Word old);

  Domain& domain;
  const std::string name;
  const Origin origin;
  const std::size_t index;  // Among all sandboxes that exist.
  ObservedAuthority authority;
  LoadedCode code{domain, authority};
  InstanceLimit instance_limit;
  FaultLog fault_log;
  Statistics statistics;
  std::atomic<std::size_t> method_count = 0;  // Numbers its BoundMethods.

 private:
  std::atomic<bool> has_pointers_ = false;
  std::mutex pointers_mutex_;
  std::shared_ptr<const PointerMap> pointers_;
};

}  // namespace cheri_jni::agent
