// The two sides of one call into a sandbox, whatever its kind.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "libcheri-jni/policy/request.h"
#include "libcheri-jni/shared.h"
#include "libcheri-jni/untrusted.h"

namespace cheri_jni {

// A sandbox's memory, as one of its threads sees it. A range that the sandbox could not access itself throws Fault.
class GuestMemory {
 public:
  virtual ~GuestMemory() = default;

  virtual void read(GuestPointer from, std::span<std::byte> to) = 0;
  virtual void write(GuestPointer to, std::span<const std::byte> from) = 0;

  // Copies a C string, or gives nothing if it is longer than `limit`.
  virtual std::optional<std::string> read_string(GuestPointer from, std::size_t limit) = 0;

  // For the kernel alone: where the range is, if it stays the sandbox's for the whole call, waits included. Else null.
  virtual std::byte* direct(GuestPointer /*start*/, std::size_t /*size*/, bool /*writes*/) { return nullptr; }
};

// What is lent. It never carries the permission to load or store pointers.
struct LoanTerms {
  std::size_t size;  // In bytes.
  bool writable;
  const char* element_name;  // For fault messages, as "int" in "int[18] (72 bytes)". A string literal.
  std::uint8_t element_size;
};

// A copy's memory that can be lent again and again, with no lock. The sandbox can reach it between loans too. One
// thread at a time uses it.
class ReusableMemory {
 public:
  // Once, during its first loan. Says whether the sandbox can afford to keep it. If so, it counts against the memory
  // limit until Instance::end_loan of its first pointer, and only `take_back` checks it.
  [[nodiscard]] virtual bool keep() = 0;

  // Throws Fault if the sandbox has written outside the loan.
  virtual void take_back() = 0;

  // After `take_back`. Gives false, and changes nothing, if it does not suit the terms.
  [[nodiscard]] virtual bool lend_again(const LoanTerms& terms, Word& pointer, SharedBytes& bytes) = 0;

 protected:
  ~ReusableMemory() = default;
};

// Memory that both sides can reach. The sandbox may change it at any moment.
struct SharedMemory {
  Word pointer;  // For the sandbox.
  SharedBytes bytes;
  bool writable;
  std::shared_ptr<void> keep_alive;  // `bytes` stays mapped, and no one else's, while a copy lives: even past a reset.
  bool is_on_other_core = false;     // The sandbox uses it there, so storing to it costs far more than reading it.
  ReusableMemory* reusable = nullptr;  // Lives as long as `keep_alive`.
};

// Makes a copy piece by piece, on any thread.
class Pager {
 public:
  virtual ~Pager() = default;

  // `to` is the part of the copy from `offset` on: whole elements, none of them filled before. Throws Fault.
  virtual void fill(std::size_t offset, SharedBytes to) = 0;
};

// One thread's stay in a sandbox. Used only on that thread, while the sandbox waits for a host call.
class Guest : public GuestMemory {
 public:
  // Memory for the host to fill, valid on all of the instance's threads until Instance::end_loan. It counts against the
  // memory limit.
  virtual SharedMemory lend_copy(const LoanTerms& terms) = 0;

  // The same, but filled only where the sandbox touches it. Gives nothing if that cannot be done, or would not pay.
  using MakePager = std::function<std::shared_ptr<Pager>()>;
  virtual std::optional<SharedMemory> lend_on_demand(const LoanTerms& /*terms*/, const MakePager& /*make_pager*/) {
    return std::nullopt;
  }

  // Host memory that does not move, valid on all threads until Instance::end_loan. `keep_alive` is dropped once no
  // thread can reach the memory any more: on any thread, and with no lock held. Gives 0 if the instance has
  // `borrowed_buffers` instead.
  virtual Word lend_fixed(std::byte* /*address*/, const LoanTerms& /*terms*/,
                          const std::shared_ptr<void>& /*keep_alive*/) {
    return 0;
  }

  // A pointer for memory that moves, valid on this thread only. It allows nothing until it is placed. Gives nothing if
  // this kind of sandbox cannot lend in place, or has no room.
  virtual std::optional<Word> reserve_in_place() = 0;

  // Points an in-place loan at `address`. A loan reserved in an earlier call on this thread may be placed again.
  virtual void place(Word pointer, std::byte* address, const LoanTerms& terms) = 0;

  // Takes an in-place loan's access away at once. The host does so for each placed loan before the call ends, in
  // Host::end at the latest.
  virtual void withdraw(Word pointer) noexcept = 0;

  // Opens a range of the sandbox's own memory to the host. Throws Fault for anything else, loans included.
  virtual SharedMemory share(GuestPointer pointer, std::size_t size) = 0;

  // The same, but `keep_alive` may be left empty where it would point to `kept`. Counting its users is slow if they are
  // on several cores.
  virtual SharedMemory share_more(GuestPointer pointer, std::size_t size, const void* /*kept*/) {
    return share(pointer, size);
  }
};

using HostArguments = std::array<Word, 5>;

// The embedder's side of one call. Every method runs on the calling thread.
class Host {
 public:
  virtual ~Host() = default;

  // Before the sandbox's first instruction, and after its last, fault or not. `end` follows even a `begin` that threw.
  virtual void begin(Guest& guest) = 0;
  virtual void end(Guest& guest) noexcept = 0;

  // While this is set and no loan is placed, the engine may leave those two out. Either side may clear it.
  bool is_idle = false;

  // Serves an operation from CHERI_JNI_FIRST_EMBEDDER_OPERATION up. Throws Fault.
  virtual Word serve(Guest& guest, Word operation, const HostArguments& arguments) = 0;

  // These save a sandbox from asking, where that is slow. A settled thread is attached, has no exception pending,
  // and need not be seen to check for one.
  [[nodiscard]] virtual bool is_settled() { return false; }

  // For a settled thread: what an operation on one word gives, if that never changes. Asking has no effect, but that a
  // short string's characters are lent.
  virtual std::optional<Word> prefetch(Word /*operation*/, Word /*argument*/) { return std::nullopt; }

  // As `serve`, for an operation that the sandbox has put off since the thread was last found to be settled.
  virtual void serve_postponed(Guest& guest, Word operation, const HostArguments& arguments) {
    serve(guest, operation, arguments);
  }

  // Bracket anything that may block, so that the embedder holds nothing meanwhile that others wait for. In-place loans
  // allow nothing in between. They nest. `after_wait` may throw Fault.
  virtual void before_wait(Guest& guest) = 0;
  virtual void after_wait(Guest& guest) = 0;

  // The application's say on a request that the policy allows. Ask only if `wants_requests`, and within a wait.
  [[nodiscard]] virtual bool wants_requests() = 0;
  [[nodiscard]] virtual bool permits(const Request& request) = 0;
};

}  // namespace cheri_jni
