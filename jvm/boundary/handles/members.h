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
  kListed,           // Or another jar's method.
  kChecked,          // A field to read, or System.getProperty. AccessControl checks each write, and each key.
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

// A member of the kind that its ID's type names. Nothing is known yet about its type, or whether it may be used.
template <typename Id>
class Unsealed {
 public:
  explicit Unsealed(Member& member) : member_(&member) {  // Throws Fault.
    if (member.declaration.is_field() != std::is_same_v<Id, jfieldID>) [[unlikely]] {
      const bool is_field = member.declaration.is_field();
      fail(Reason::kInvalidHandle, "the ", is_field ? "field" : "method", " ID of ", member.declaration.full_name(),
           " was given in place of a ", is_field ? "method" : "field", " ID");
    }
  }

  Member& operator*() const { return *member_; }
  Member* operator->() const { return member_; }

 private:
  Member* member_;
};
using Field = Unsealed<jfieldID>;
using Method = Unsealed<jmethodID>;

// Thread-safe. A member has one ID for as long as its class is loaded, and unsealing it takes no lock.
class Members {
 public:
  Member& intern(const Declaration& declaration);

  // Ends the IDs of these classes' members, and hands the members over: threads may still be looking at them.
  void forget(const ClassSet& unloaded, std::vector<std::unique_ptr<Member>>& forgotten);

  // These throw Fault. The result is good while the thread has a MemberScope.
  [[nodiscard]] Field unseal(Untrusted<jfieldID> id) const { return Field(find(id.unchecked(), "field")); }
  [[nodiscard]] Method unseal(Untrusted<jmethodID> id) const { return Method(find(id.unchecked(), "method")); }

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
