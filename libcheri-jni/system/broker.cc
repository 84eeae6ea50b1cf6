#include "libcheri-jni/system/broker.h"

#include <sys/syscall.h>

#include "libcheri-jni/support/text.h"
#include "libcheri-jni/system/core/environment.h"
#include "libcheri-jni/system/descriptors/descriptor_calls.h"
#include "libcheri-jni/system/descriptors/device_calls.h"
#include "libcheri-jni/system/descriptors/lock_calls.h"
#include "libcheri-jni/system/descriptors/message_calls.h"
#include "libcheri-jni/system/descriptors/readiness_calls.h"
#include "libcheri-jni/system/descriptors/socket_calls.h"
#include "libcheri-jni/system/files/path_calls.h"
#include "libcheri-jni/system/io/transfer.h"
#include "libcheri-jni/system/refusals.h"
#include "libcheri-jni/system/simple_calls.h"

namespace cheri_jni {
namespace system_calls {
namespace {

class BrokerCaller final : public TableCaller {
 public:
  BrokerCaller(SystemState& state, Guest& guest, Host& host) : TableCaller(state), guest_(guest), host_(host) {}

  GuestMemory& memory() override { return guest_; }
  void before_wait() override { host_.before_wait(guest_); }
  void after_wait() override { host_.after_wait(guest_); }
  bool wants_requests() override { return host_.wants_requests(); }
  bool permits(const Request& request) override { return host_.permits(request); }

 private:
  Guest& guest_;
  Host& host_;
};

class PolicyBroker final : public Broker {
 public:
  PolicyBroker(Authority& authority, Baseline* baseline) : state_(authority, baseline) {}

  std::int64_t call(Guest& guest, Host& host, Word number, const std::array<Word, 6>& arguments) override {
    if (number == SYS_getpid && !host.wants_requests()) {
      static const pid_t process = getpid();  // A JVM forks only to execute another program.
      return process;
    }
    return run(guest, host, [&](TableCaller& caller) {
      if (const auto result = serve_call(caller, number, CallArguments(arguments))) {
        return *result;
      }
      if (caller.runs_binary()) {
        refuse_call(number);
      }
      refuse(text("make system call ", system_call_name(number)), ENOSYS);
    });
  }

  std::int64_t with_caller(Guest& guest, Host& host, const std::function<std::int64_t(TableCaller&)>& action) override {
    return run(guest, host, action);
  }

  void cancel() override { state_.cancellation().cancel(); }

 private:
  template <typename Action>
  std::int64_t run(Guest& guest, Host& host, const Action& action) {
    BrokerCaller caller(state_, guest, host);
    try {
      return action(caller);
    } catch (const CallError& error) {
      return report_failure(state_.authority().policy().name, error);
    }
  }

  SystemState state_;
};

}  // namespace

std::optional<std::int64_t> serve_call(TableCaller& caller, Word number, const CallArguments& arguments) {
  refuse_if_fatal(number);
  if (const auto result = serve_transfer_call(caller.authority(), caller.cancellation(), caller, number, arguments)) {
    return result;
  }
  if (const auto result = caller.runs_binary()
                              ? serve_variable_request(caller.authority(), caller.memory(), number, arguments)
                              : std::nullopt) {
    return result;
  }
  for (const auto serve : {serve_message_call, serve_readiness_call, serve_lock_call, serve_descriptor_call,
                           serve_device_call, serve_socket_call, serve_simple_call}) {
    if (const auto result = serve(caller, number, arguments)) {
      return result;
    }
  }
  return serve_path_call(caller.files(), caller, number, arguments);
}

}  // namespace system_calls

std::unique_ptr<Broker> Broker::create(Authority& authority) {
  return std::make_unique<system_calls::PolicyBroker>(authority, nullptr);
}

std::unique_ptr<Broker> Broker::create_for_binary(Authority& authority, system_calls::Baseline& baseline) {
  return std::make_unique<system_calls::PolicyBroker>(authority, &baseline);
}

}  // namespace cheri_jni
