// The fields and methods that one sandbox class has looked up, and their sealed IDs.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <shared_mutex>
#include <unordered_map>
#include <vector>

#include "jvm/boundary/classes/java_class.h"
#include "jvm/boundary/handles/handle.h"

namespace cheri_jni::boundary {

// Why a sandbox may use a member. Each is wider than the one before.
enum class Access : std::uint8_t {
  kNone,
  kOnHandedObjects,  // Listed, for receivers that the sandbox did not make.
  kOnJdkObjects,     // Listed, but the library never names it: so not for the application's overrides.
  kListed,
  kOwn,
  kGranted,  // By the policy.
};

struct Member {
  Member(const Declaration& declared, Word id);

  [[nodiscard]] const JavaClass& owner() const { return *declaration.owner; }

  const Declaration& declaration;
  const Word handle;
  const DeclaredType type;  // A field's, or a method's result's.
  std::vector<DeclaredType> parameters;
  std::atomic<Access> access = Access::kNone;
};

// Thread-safe. A member has one ID for as long as its class is loaded, and unsealing it takes no lock.
class Members {
 public:
  Member& intern(const Declaration& declaration);

  // Ends the IDs of these classes' members, and hands the members over: threads may still be looking at them.
  void forget(const ClassSet& unloaded, std::vector<std::unique_ptr<Member>>& forgotten);

  // These throw Fault. The result is good while the thread has a MemberUse.
  [[nodiscard]] Member& unseal(Untrusted<jfieldID> id) const;
  [[nodiscard]] Member& unseal(Untrusted<jmethodID> id) const;

 private:
  static constexpr std::size_t kChunkSize = 1024;
  using Chunk = std::array<std::atomic<Member*>, kChunkSize>;

  [[nodiscard]] Member& find(Word id, const char* expected) const;

  std::array<std::atomic<Chunk*>, kChunkSize> directory_{};

  std::shared_mutex mutex_;
  std::size_t next_index_ = 0;  // None is used twice.
  std::vector<std::unique_ptr<Chunk>> chunks_;
  std::unordered_map<const Declaration*, std::unique_ptr<Member>> by_declaration_;
};

}  // namespace cheri_jni::boundary
