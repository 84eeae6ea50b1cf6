// All that one instance holds of Java beyond a single call.
#pragma once

#include <atomic>
#include <memory>

#include "jvm/boundary/boundary.h"
#include "jvm/boundary/handles/globals.h"
#include "jvm/boundary/handles/quota.h"
#include "jvm/boundary/resources/buffer_loans.h"
#include "jvm/boundary/resources/copies.h"
#include "jvm/boundary/resources/exports.h"
#include "jvm/boundary/resources/kept_arrays.h"

namespace cheri_jni::boundary {

// Thread-safe. No lock in here is held while Java runs, while the JVM allocates, or while an array is being taken, so
// a thread that holds an array in place may wait for any of them.
class ResourceTable {
 public:
  ResourceTable(Instance& instance, Quota& quota);
  ResourceTable(const ResourceTable&) = delete;
  ~ResourceTable();

  // Ends every reference and loan. The caller has renewed the epoch, or no call is in progress.
  void end_all();

  // As Copies::end, where there is no call to fail: an overrun that is found only now ends the instance.
  template <typename... Arguments>
  bool end_copy(Arguments&&... arguments) {
    try {
      return copies.end(arguments...);
    } catch (const Fault& fault) {
      instance_.terminate(fault);
      return true;
    }
  }

  Leaks scan(bool sweep_references);
  [[nodiscard]] Holdings holdings() const;

  Globals globals;
  Copies copies;
  KeptArrays kept_arrays;
  BufferLoans buffers;
  const std::shared_ptr<Exports> exports;  // The sandbox's own memory, so `end_all` leaves them alone.

 private:
  Instance& instance_;
};

// What a loan needs to know of the instance that has it.
class InstanceResources {
 public:
  InstanceResources(Instance& holder, std::uint64_t limit) : instance(holder), quota(limit) {}
  InstanceResources(const InstanceResources&) = delete;
  ~InstanceResources() { delete table_.load(); }

  // Made at first need: many instances never hold anything, and there may be a hundred thousand.
  ResourceTable& table() {
    ResourceTable* held = table_if_any();
    return held != nullptr ? *held : make_table();
  }
  [[nodiscard]] ResourceTable* table_if_any() const { return table_.load(); }
  [[nodiscard]] bool has_kept_arrays() const {
    const ResourceTable* held = table_if_any();
    return held != nullptr && held->kept_arrays.size() != 0;
  }

  Instance& instance;
  Quota quota;

 private:
  ResourceTable& make_table();

  std::atomic<ResourceTable*> table_ = nullptr;
};

}  // namespace cheri_jni::boundary
