// A library's Java half: the classes that hold its raw addresses. See docs/raw-addresses.md.
#pragma once

#include <jni.h>

#include <atomic>
#include <cstddef>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "jvm/agent/half/early_memory.h"
#include "jvm/agent/half/views.h"
#include "jvm/agent/instance/domain.h"
#include "jvm/agent/instance/sandbox_base.h"
#include "jvm/jdk/direct_memory.h"
#include "libcheri-jni/binary/region/lasting_region.h"

namespace cheri_jni::agent {

// Its classes load before its library does, when no one knows whether that will be sandboxed. Until a sandbox is
// attached, no address can have come from one, so every access passes. Thread-safe.
class JavaHalf {
 public:
  using Region = std::shared_ptr<binary::LastingRegion>;

  static std::shared_ptr<JavaHalf> create(std::shared_ptr<Domain> domain, bool is_named);
  JavaHalf(std::shared_ptr<Domain> domain, int number, bool is_named)
      : domain_(std::move(domain)), number_(number), is_named_(is_named) {}
  JavaHalf(const JavaHalf&) = delete;
  ~JavaHalf();

  [[nodiscard]] Domain& domain() const { return *domain_; }
  [[nodiscard]] int number() const { return number_; }
  [[nodiscard]] bool is_named() const { return is_named_; }  // By a profile or the policy.

  // The half that answers for classes which were rewritten with this number. Throws Fault if there is none.
  static std::shared_ptr<JavaHalf> numbered(int number);
  static std::vector<std::shared_ptr<JavaHalf>> all();

  // Those of these that take `env` run Java code, and throw JavaThrew or Fault.

  // Gives the number to rewrite a class with. `package` is what the policy would call it, or empty.
  int add_class(JNIEnv* env, const std::string& package);
  [[nodiscard]] bool has_classes() const { return has_classes_; }

  // Its library is likely to load, and is sure to be sandboxed. Loans then begin at once.
  void expect_sandbox() { expects_sandbox_ = true; }

  // Turns the checks on. The sandbox is of its own domain. More often does no harm.
  void attach(JNIEnv* env, SandboxBase& sandbox, const Region& region);

  // It is making a segment over all of memory, which succeeds only while it has no sandbox.
  void note_unbounded_segment() { has_unbounded_segment_ = true; }

  // Its library runs in the JVM, so it needs no pool.
  void leave_unconfined(JNIEnv* env);

  // Under learn=, for classes that are not known to be in any half. Every access then comes to `resolve`, and the first
  // that reaches a sandbox's memory makes them part of that sandbox's half.
  void watch() { is_watched_ = true; }
  [[nodiscard]] bool is_watched() const { return is_watched_; }
  void join(JNIEnv* env, const std::shared_ptr<JavaHalf>& leader);
  [[nodiscard]] bool has_memory_at(Word address);
  void learn_own_package(const std::string& package);

  [[nodiscard]] SandboxBase* sandbox() const { return sandbox_; }  // The first, or null.
  [[nodiscard]] Region existing_region();

  // Where its next allocation goes, or null for the JDK's own heap.
  Region pool(JNIEnv* env);

  // The slow paths of Checks.java. They throw Fault for an address that the half must not use.

  // Where the JVM sees that memory, for this thread's next access.
  Word resolve(Word address, std::size_t size, bool is_write);
  // The same for as long as `object` lives. It is a buffer or a segment.
  Word wrap(JNIEnv* env, jobject object, Word own_address, std::size_t size, bool is_read_only);
  // The same for memory that the JDK allocated, at its own address. False if there is none.
  bool hold(JNIEnv* env, jobject object, Word address, std::size_t size);
  // The address that the half is to have for a buffer, whose own is `address`.
  Word lend(JNIEnv* env, jobject buffer, Word address);
  // Gives the address back if the half may free it.
  Word freed(Word address);

 private:
  using Place = binary::LastingRegion::Place;

  void publish(JNIEnv* env);
  void hold_regions();
  void learn();
  std::vector<Region> regions();
  [[nodiscard]] bool is_unchecked(Word address);
  std::optional<Place> find_early(Word address, std::size_t size);
  Place locate(Word address, std::size_t size, bool is_write);

  const std::shared_ptr<Domain> domain_;
  const int number_;
  const bool is_named_;
  std::atomic<SandboxBase*> sandbox_ = nullptr;
  std::atomic<bool> is_watched_ = false;
  std::atomic<bool> expects_sandbox_ = false;
  std::atomic<bool> has_classes_ = false;
  std::atomic<bool> has_unbounded_segment_ = false;
  Views views_;

  std::recursive_mutex mutex_;
  std::vector<int> numbers_;     // Its own once it has a class, and those of the halves that have joined it.
  std::vector<Region> regions_;  // The first has its pool. Others are of further sandboxes, or an earlier pool.
  std::vector<std::weak_ptr<binary::LastingRegion>> attached_;  // Its sandboxes', until it has a class that needs them.
  std::set<std::string> packages_;
  std::shared_ptr<JavaHalf> leader_;
  bool has_learned_ = false;
  bool has_sought_region_ = false;
  bool is_unconfined_ = false;

  // From before it had a sandbox: the range of its loans, and the JVM's own memory whose address it got.
  binary::Range early_loans_{0, 0};
  EarlyMemory early_memory_;
};

}  // namespace cheri_jni::agent
