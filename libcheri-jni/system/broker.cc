#include "libcheri-jni/system/broker.h"

#include <fcntl.h>
#include <sys/syscall.h>

#include "libcheri-jni/support/text.h"
#include "libcheri-jni/system/descriptors/descriptor_calls.h"
#include "libcheri-jni/system/descriptors/readiness_calls.h"
#include "libcheri-jni/system/descriptors/socket_calls.h"
#include "libcheri-jni/system/files/path_calls.h"
#include "libcheri-jni/system/io/network.h"
#include "libcheri-jni/system/io/transfer.h"
#include "libcheri-jni/system/simple_calls.h"

namespace cheri_jni {
namespace system_calls {
namespace {

// Built at first use: most instances open no file, and there can be 100,000 of them.
template <typename T>
class Lazy {
 public:
  template <typename... Arguments>
  T& get(Arguments&... arguments) {
    const std::lock_guard lock(mutex_);
    if (value_ == nullptr) {
      value_ = std::make_unique<T>(arguments...);
    }
    return *value_;
  }

 private:
  std::mutex mutex_;
  std::unique_ptr<T> value_;
};

class CapabilityCaller final : public Caller {
 public:
  CapabilityCaller(Guest& guest, Host& host, Lazy<DescriptorTable>& table, const std::string& sandbox)
      : guest_(guest), host_(host), table_(table), sandbox_(sandbox) {}

  DescriptorTable& table() { return table_.get(sandbox_); }

  GuestMemory& memory() override { return guest_; }
  std::shared_ptr<OpenFile> file(GuestDescriptor number) override { return table().get(number); }
  std::shared_ptr<OpenFile> socket(GuestDescriptor number) override { return file(number); }

  std::optional<int> stream(GuestDescriptor number) override {
    const auto found = file(number);
    return found->is_standard_stream() ? std::optional(found->stream()) : std::nullopt;
  }

  int install(Descriptor descriptor, int flags) override {
    return table().add(std::make_shared<OpenFile>(std::move(descriptor), (flags & O_NONBLOCK) == 0),
                       (flags & O_CLOEXEC) != 0);
  }

  int open(const PermittedOpening& opening, int flags) override {
    auto share = DescriptorShare::take();
    return table().add(
        std::make_shared<OpenFile>(Descriptor(open_file(opening)), (flags & O_NONBLOCK) == 0, std::move(share)),
        (flags & O_CLOEXEC) != 0);
  }

  int open_stream(int stream, int flags) override {
    auto opened = std::make_shared<OpenFile>(stream);
    opened->set_emulates_blocking((flags & O_NONBLOCK) == 0);
    return table().add(std::move(opened), (flags & O_CLOEXEC) != 0);
  }

  void before_wait() override { host_.before_wait(guest_); }
  void after_wait() override { host_.after_wait(guest_); }
  bool wants_requests() override { return host_.wants_requests(); }
  bool permits(const Request& request) override { return host_.permits(request); }

 private:
  Guest& guest_;
  Host& host_;
  Lazy<DescriptorTable>& table_;
  const std::string& sandbox_;
};

class PolicyBroker final : public Broker {
 public:
  explicit PolicyBroker(Authority& authority) : authority_(authority) {}

  std::int64_t call(Guest& guest, Host& host, Word number, const std::array<Word, 6>& arguments) override {
    if (number == SYS_getpid && !host.wants_requests()) {
      static const pid_t process = getpid();  // A JVM forks only to execute another program.
      return process;
    }
    CapabilityCaller caller(guest, host, table_, authority_.policy().name);
    try {
      return serve(caller, number, CallArguments(arguments));
    } catch (const CallError& error) {
      return report_failure(authority_.policy().name, error);
    }
  }

  void cancel() override { cancellation_.cancel(); }

 private:
  FileSystem& files() { return files_.get(authority_, baseline_, cancellation_); }

  std::int64_t serve(CapabilityCaller& caller, Word number, const CallArguments& arguments) {
    if (is_transfer_call(number)) {
      return serve_transfer_call(authority_, cancellation_, caller, *caller.file(arguments.integer(0)), number,
                                 arguments);
    }
    if (const auto result = serve_simple_call(authority_, cancellation_, caller, number, arguments)) {
      return *result;
    }
    DescriptorTable& table = caller.table();
    const MayWrite may_write = [this](int descriptor) { return files().policy().may_write(descriptor); };
    if (const auto result = serve_descriptor_call(table, cancellation_, caller, may_write, number, arguments)) {
      return *result;
    }
    if (const auto result = serve_readiness_call(table, cancellation_, caller, number, arguments)) {
      return *result;
    }
    if (const auto result = serve_socket_call(table, cancellation_, caller, number, arguments)) {
      return *result;
    }
    if (const auto result = serve_network_call(authority_, cancellation_, caller, number, arguments)) {
      return *result;
    }
    if (const auto result = serve_path_call(files(), caller, number, arguments)) {
      return *result;
    }
    refuse(text("make system call ", number), ENOSYS);
  }

  Authority& authority_;
  Baseline baseline_;
  Cancellation cancellation_;
  Lazy<DescriptorTable> table_;
  Lazy<FileSystem> files_;
};

}  // namespace
}  // namespace system_calls

std::unique_ptr<Broker> Broker::create(Authority& authority) {
  return std::make_unique<system_calls::PolicyBroker>(authority);
}

}  // namespace cheri_jni
