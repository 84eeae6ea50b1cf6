// System calls that the host makes for one instance.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <optional>

#include "libcheri-jni/guest.h"
#include "libcheri-jni/policy/authority.h"

namespace cheri_jni {
namespace system_calls {

class Baseline;
class CallArguments;
class TableCaller;

// For every kind of sandbox. Carries out the call, or gives nothing if the host offers no such call. Throws CallError.
std::optional<std::int64_t> serve_call(TableCaller& caller, Word number, const CallArguments& arguments);

}  // namespace system_calls

// For a sandbox that runs in the JVM. Owns the instance's descriptors and working directory, and closes them when
// destroyed. Thread-safe.
class Broker {
 public:
  static std::unique_ptr<Broker> create(Authority& authority);

  // For an unchanged binary, which is offered what a process sandbox is. `baseline` outlives the result.
  static std::unique_ptr<Broker> create_for_binary(Authority& authority, system_calls::Baseline& baseline);

  virtual ~Broker() = default;

  // Numbers, structures and errors are Linux's on x86-64. Gives the result or -errno. A bad pointer throws whatever
  // `guest` does, unless that is a CallError.
  virtual std::int64_t call(Guest& guest, Host& host, Word number, const std::array<Word, 6>& arguments) = 0;

  // For a call that the engine serves itself. If `action` throws CallError, this logs that and gives -errno.
  virtual std::int64_t with_caller(Guest& guest, Host& host,
                                   const std::function<std::int64_t(system_calls::TableCaller&)>& action) = 0;

  // Makes calls that wait, now or later, give up with -EINTR. From any thread.
  virtual void cancel() = 0;
};

}  // namespace cheri_jni
