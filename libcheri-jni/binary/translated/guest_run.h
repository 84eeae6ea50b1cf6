// One entry of a host thread into a translated sandbox, and what the host does whenever the guest leaves its code.
#pragma once

#include "libcheri-jni/binary/session/binary_guest.h"
#include "libcheri-jni/binary/translated/session.h"
#include "libcheri-jni/support/fence.h"

namespace cheri_jni::binary::translated {

// The methods that enter the guest throw Fault, and have then ended the instance.
class GuestRun final : public BinaryGuest, private translator::Run, private GuestCall::Checks {
 public:
  // `host` is null for what must not call it.
  GuestRun(Session& session, GuestThread& thread, Host* host)
      : BinaryGuest(session), Run(thread.processor), session_(session), thread_(thread), host_(host) {}

  // On the thread's stack, below all that is in use.
  abi::Result call_function(Word function, const abi::Arguments& arguments);

  // Where a function's arguments start if they take `size` bytes.
  static Word stack_for_call(const GuestThread& thread, std::size_t size) {
    return (thread.stack - translator::kRedZone - size) & ~Word{15};
  }

  // For fast_path.h. The second ends a call as `call_function` does. `stack` is the thread's before the call.
  translator::RunState& keep_for_fast_path();
  void end_fast_call(bool has_returned, Word stack);

  // Has the runtime serve what is in the thread's channel, and gives the answer's message.
  GuestInteger<std::uint8_t> serve(cheri_jni_message request);
  [[nodiscard]] Shared<cheri_jni_channel> channel();

  // Why a thread that was not in a call has stopped running.
  enum class Pause : std::uint8_t { kNone, kParked, kExited, kNeedsHost };

  // Runs the thread from `start`, and leaves there where it is to go on. Any pause but `expected` is a fault, except
  // that a thread that may exit may also need a host.
  Pause run_thread(translator::ThreadStart& start, Pause expected);

  // While this is set, `clone` starts no thread of the host, and says here what it would have run.
  struct NewThread {
    ThreadFacts facts;
    translator::ThreadStart start;
  };
  std::optional<NewThread>* new_thread = nullptr;

  // After a Fault from here: whether that ended the instance, and no call was there to see it.
  [[nodiscard]] bool has_ended_unseen() const { return has_ended_unseen_; }

  void write_after_death(Word address, Word size);

  void read(GuestPointer from, std::span<std::byte> to) override;
  void write(GuestPointer to, std::span<const std::byte> from) override;
  std::byte* direct(GuestPointer start, std::size_t size, bool writes) override;

  // For addresses that Java has, which need not be the guest's at all.
  void accept_only_exact_addresses() { is_exact_ = true; }

 private:
  class Inside;
  class BrokerHost;

  GuestInteger<Word> request(cheri_jni_message kind, const Words& words) override;
  SharedBytes buffer() override { return channel().member(&cheri_jni_channel::buffer).bytes(); }
  void copy_slowly(GuestPointer address, std::size_t size, bool is_write, const std::function<void()>& through_guest);

  bool host_call() override;
  bool system_call() override;
  bool fault(const translator::Fault& fault) override;
  bool interrupted() override;

  // Each of these says whether the guest is to run on.
  template <typename Action>
  bool or_stop(const Action& action);
  bool serve_runtime_call();
  bool serve_system_call();
  bool send_signal(int signal, int code, const std::function<void(cheri_jni_signal_frame&)>& describe = {});
  bool stop(const Fault& fault);
  bool attend();
  bool arrive() {
    thread_.state.store(GuestThread::State::kRunning, std::memory_order_relaxed);
    light_fence();
    return session_.attention() == 0 || attend();
  }

  [[nodiscard]] bool is_handed_back(const arch::SystemCall& call);
  std::int64_t make_system_call(const arch::SystemCall& call);
  std::int64_t clone(const translator::CloneArguments& arguments);
  std::int64_t with_broker(const GuestCall::Action& action) override;
  [[nodiscard]] bool has_ended() const override { return session_.has_ended(); }
  Word interrupt(GuestInteger<pid_t> id);
  bool pause(Pause reason);
  [[noreturn]] void throw_failure();

  Session& session_;
  GuestThread& thread_;
  Host* host_;
  Pause expected_ = Pause::kNone;
  Pause pause_ = Pause::kNone;
  std::size_t direct_bytes_ = 0;  // Given to the kernel in this system call.
  bool is_in_system_call_ = false;
  bool is_exact_ = false;
  bool is_tracing_ = false;
  bool has_ended_unseen_ = false;
  std::exception_ptr escaped_;      // From a handler, on the fast path.
  std::unique_ptr<Fault> failure_;  // What it will throw. Until then, the guest runs only to leave a trace.
};

}  // namespace cheri_jni::binary::translated
