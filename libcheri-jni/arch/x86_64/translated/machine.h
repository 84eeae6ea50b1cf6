// Runs a guest's x86-64 code on the calling thread, as translated code that can touch only one range of addresses.
// verifier.cc has the argument for why that is safe.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "libcheri-jni/arch/x86_64/translated/features.h"
#include "libcheri-jni/arch/x86_64/translated/mapping.h"
#include "libcheri-jni/arch/x86_64/translated/state.h"

namespace cheri_jni::translator {

class Thread;

enum class Code : std::uint8_t {
  kNone,      // Not executable.
  kFixed,     // Its bytes cannot change before the next set_code.
  kChanging,  // Writable, or shared with a mapping that may be. Compared with its translation each time that it runs.
};

// One instance's translated code. Any thread may call any method, also from a Run's handlers.
class Machine {
 public:
  // The size is a power of two, at least kNarrowSize, and the base a multiple of it. The range must stay reserved, hold
  // nothing of the host's, and have kGuardSize inaccessible bytes on either side. A guest's address may have any upper
  // bits, and means the base plus its low bits. The cache starts afresh when `code_capacity` bytes are full. Throws
  // SetupError.
  Machine(std::uint64_t base, std::uint64_t size, std::size_t code_capacity = std::size_t{64} << 20,
          bool uses_gs = can_use_gs());
  ~Machine();  // After all its Threads.

  // Says what these addresses now are, and forgets what was translated from them. Cheap if they were and stay kNone.
  void set_code(std::uint64_t address, std::uint64_t size, Code code);

  // Until this has returned, the guest reaches only the first kNarrowSize bytes, with faster code.
  void widen();

  // Each of these forgets all code. After the first, code counts which way its branches go, in `size` writable bytes of
  // the guest's. After the second it no longer does, and has the usual path of each in a straight line.
  void count_branches(std::uint64_t counters, std::size_t size);
  void lay_out();
  [[nodiscard]] std::size_t code_size() const;

  // Where Run::call makes functions return to. It is never run, but unwinders look it up.
  void set_return_address(std::uint64_t address);

  [[nodiscard]] std::size_t memory_used() const;  // Of the host's.

 private:
  friend class Thread;
  std::unique_ptr<CodeCache> cache_;
};

// What lasts from one Run to the next on one thread of the host, which must be the one that makes it.
class Thread : public ThreadState {
 public:
  explicit Thread(Machine& machine);  // Throws SetupError.
  Thread(const Thread&) = delete;
  Thread& operator=(const Thread&) = delete;
  ~Thread();  // On any thread, once no Run is left.

  // From any thread. Run::interrupted is called before the guest runs on, even in a loop. Does not wait, nor wake a
  // handler that is blocked.
  void interrupt();

 private:
  Mapping stack_;
};

struct Fault {
  int signal;  // What Linux would send,
  int code;    // and its si_code.
  std::uint64_t address;
  bool was_write;
  std::string refused;  // With SIGILL: the text of an instruction that we do not accept.
};

// One entry into the guest. A handler may start another Run on the same Thread.
class Run : public RunState {
 public:
  explicit Run(Thread& thread) : RunState(thread) {}

  // Calls a function with all other registers clear. The return address goes below `stack`, which points to any further
  // arguments. True if it returned: then only rax, rdx, rsp and float_result() are set. False if a handler said so.
  [[nodiscard]] bool call(std::uint64_t function, const std::uint64_t* six_integers, const std::uint64_t* eight_floats,
                          std::uint64_t stack);

  // The same, but starts from `registers` and the vectors, which the caller has set.
  [[nodiscard]] bool resume();

  [[nodiscard]] std::uint64_t float_result() const { return vectors.low[0][0]; }

  // For signal frames and new threads. Any bytes may be loaded. Not in host_call.
  void save_vectors(XsaveImage& image) const;
  void load_vectors(const XsaveImage& image);

 protected:
  ~Run() = default;

  // The handlers run on the thread's own stack, in the host's state. They may change `registers`, and the Thread's
  // fs_base and gs_base. True goes on at registers.rip, and false ends the Run, as does an exception.

  // `syscall`. rip is after it, and rcx and r11 are set as Linux sets them.
  virtual bool system_call() = 0;
  // `int $0x7f`, which is quicker: it keeps the general registers, but clears the flags and the vectors.
  virtual bool host_call() = 0;
  // rip is at the instruction, or after an int3.
  virtual bool fault(const Fault& fault) = 0;
  virtual bool interrupted() = 0;

 private:
  friend class Dispatcher;
};

// memcpy that gives false on SIGSEGV or SIGBUS, once a Machine has been made. The caller checks the range.
[[nodiscard]] bool try_copy(void* to, const void* from, std::size_t size);

}  // namespace cheri_jni::translator
