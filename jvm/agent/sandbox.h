// A sandbox class as the JVM uses it: its code, its policy, and its cells in every scope.
#pragma once

#include <jni.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "jvm/agent/cell.h"
#include "jvm/agent/initializers.h"
#include "jvm/agent/monitoring.h"
#include "jvm/agent/seat.h"
#include "jvm/boundary/boundary.h"

namespace cheri_jni::agent {

// Java reads these as SandboxStatistics.Figure, in the same order.
enum Figure : std::uint8_t {
  kCalls,
  kFaults,
  kResets,
  kInstances,
  kMemory,
  kReferences,
  kBuffers,
  kScans,
  kLeakedBuffers,
  kLeakedReferences,
  kFigureCount
};
using Statistics = std::array<jlong, kFigureCount>;

// Thread-safe, and never destroyed.
class Sandbox final : public boundary::Delegate {
 public:
  enum class Origin : std::uint8_t { kAnnotation, kLibrary };

  Sandbox(std::string name, Origin origin, std::size_t index);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] Origin origin() const { return origin_; }
  [[nodiscard]] std::size_t index() const { return index_; }
  [[nodiscard]] Authority& authority() { return authority_; }
  [[nodiscard]] Seat& global_seat() { return global_seat_; }
  [[nodiscard]] Initializers& initializers() { return initializers_; }
  [[nodiscard]] FaultLog& fault_log() { return fault_log_; }
  [[nodiscard]] std::size_t new_binding_index() { return binding_count_++; }

  // See fast_path.h. Whoever changes what a fast path takes for granted closes the fast paths afterwards.
  [[nodiscard]] const std::atomic<std::uint64_t>& fast_path_ticket() const { return fast_path_ticket_; }
  void close_fast_paths();

  // Loads the class that `open` gives, unless that is done. Throws SetupError, and may be tried again.
  void load(JNIEnv* env, const std::function<std::unique_ptr<SandboxClass>()>& open);
  void unload(JNIEnv* env);  // Runs JNI_OnUnload, and ends the Global cell normally. More often does no harm.
  [[nodiscard]] bool has_lost_its_loader(JNIEnv* env);
  [[nodiscard]] bool is_loaded();
  [[nodiscard]] std::shared_ptr<Code> code();  // Throws SetupError if it is not loaded.

  std::shared_ptr<Cell> create_cell(Cell* predecessor);
  std::vector<std::shared_ptr<Cell>> cells();  // All that have not been disposed of.
  void forget(const boundary::JniContext& context);

  // For Method scope: cells that have not started.
  std::shared_ptr<Cell> take_unused_cell();
  void give_back(JNIEnv* env, std::shared_ptr<Cell> cell);

  // Throws Fault at the limit on instances.
  void admit_instance(JNIEnv* env);
  void release_instance() { --instances_; }

  void count_loss(bool to_fault);
  void count_scan(const boundary::Leaks& leaks, std::chrono::nanoseconds duration);

  // As in Sandboxes.java.
  void reset(JNIEnv* env);
  void revoke();
  void terminate(JNIEnv* env);
  void add_to(Statistics& statistics);

  void register_native(JNIEnv* env, boundary::JniContext& context, jmethodID method,
                       std::optional<EntryPoint> function) override;
  void unregister_natives(JNIEnv* env, boundary::JniContext& context, jclass declaring) override;
  [[nodiscard]] bool wants_requests(JNIEnv* env) override;
  [[nodiscard]] bool permits(JNIEnv* env, const Request& request) override;

 private:
  std::shared_ptr<Cell> cell_of(const boundary::JniContext& context);

  std::atomic<std::uint64_t> fast_path_ticket_;  // No other sandbox ever has the same.
  const std::string name_;
  const Origin origin_;
  const std::size_t index_;
  ObservedAuthority authority_;
  FaultLog fault_log_;
  Initializers initializers_;
  Seat global_seat_;
  std::atomic<std::size_t> binding_count_ = 0;

  std::mutex code_mutex_;
  std::shared_ptr<Code> code_;
  jweak loaded_by_ = nullptr;  // The class that the JDK loaded the library for.

  std::mutex cells_mutex_;
  std::unordered_map<const boundary::JniContext*, std::weak_ptr<Cell>> cells_;
  std::vector<std::shared_ptr<Cell>> unused_cells_;

  std::atomic<std::uint64_t> instances_ = 0;
  std::atomic<std::uint64_t> faults_ = 0;
  std::atomic<std::uint64_t> resets_ = 0;
  std::atomic<std::uint64_t> scans_ = 0;
  std::atomic<std::uint64_t> leaked_buffers_ = 0;
  std::atomic<std::uint64_t> leaked_references_ = 0;
};

}  // namespace cheri_jni::agent
