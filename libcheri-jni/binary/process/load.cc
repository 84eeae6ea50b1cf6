#include "libcheri-jni/binary/process/load.h"

#include "libcheri-jni/binary/process/calls.h"
#include "libcheri-jni/binary/process/session.h"

namespace cheri_jni::binary::process {
namespace {

// It has no process until it is started.
class ProcessInstance final : public Instance {
 public:
  ProcessInstance(std::shared_ptr<ProcessFactory> factory, Owner& owner, const ProcessInstance* predecessor)
      : factory_(std::move(factory)),
        owner_(owner),
        addresses_(predecessor != nullptr ? predecessor->addresses_
                                          : std::make_shared<AddressAllocator>(owner.lasting_region())) {}

  ~ProcessInstance() override {
    if (session_ != nullptr) {
      session_->shut_down();
    }
  }

  void start(Host& host) override {
    try {
      session_ = Session::start({factory_->name, factory_->limits, addresses_,
                                 std::bind_front(&ProcessFactory::start, factory_), serve_library_thread},
                                owner_);
    } catch (const SetupError&) {
      terminate(current_fault());
    }
    {
      const std::lock_guard lock(mutex_);
      if (early_ending_ && session_ != nullptr) {
        session_->end(*early_ending_, false);
      }
      started_ = session_.get();
    }
    try {
      load_library(session(), factory_->libraries.first().path(), host);
    } catch (const Fault& fault) {
      if (fault.ends_instance()) {
        throw;
      }
      // There is nothing to spare yet.
      Fault ending(Reason::kUnavailable, fault.what());
      if (fault.is_shortage() || fault.reason() != Reason::kUnavailable) {
        ending.mark_as_shortage();
      }
      terminate(ending);
      throw Fault(ending);
    }
  }

  void load(const std::string& path, Host& host) override { load_library(session(), path, host); }

  // A shared library does not say what its functions take.
  std::optional<EntryPoint> find_function(std::string_view name, std::string_view /*signature*/) override {
    const std::optional<Word> address = find_data(name);
    return address ? std::optional(EntryPoint{*address}) : std::nullopt;
  }

  // Only the sandbox ever jumps there.
  EntryPoint check_function(GuestPointer function, std::string_view /*signature*/) override {
    if (function.is_null()) {
      throw Fault(Reason::kBadIndirectCall, "the function pointer is null");
    }
    return {function.unchecked()};
  }

  std::optional<Word> find_data(std::string_view name) override {
    const Word address = find_symbol(session(), name);
    return address != 0 ? std::optional(address) : std::nullopt;
  }

  abi::Result call(EntryPoint function, const abi::Arguments& arguments, Host& host) override {
    return call_function(session(), function.value, arguments, host);
  }

  void finish(Host& host) override { finish_library(session(), host); }

  // Where the threads were is worth a moment's wait, unless Java simply wants the instance gone.
  void terminate(const Fault& cause) override {
    const std::lock_guard lock(mutex_);
    if (Session* running = started_) {
      running->end(cause, cause.reason() != Reason::kTerminated && running->calls != 0);
    } else if (!early_ending_) {
      early_ending_ = cause;
    }
  }

  [[nodiscard]] bool has_ended() const override {
    if (const Session* running = started_) {
      return running->has_ended();
    }
    const std::lock_guard lock(mutex_);
    return early_ending_.has_value();
  }

  bool recycle() override { return false; }

  void end_loan(Word pointer) override { session().end_loan(pointer); }

  [[nodiscard]] BorrowedBuffers* borrowed_buffers() override {
    Session* running = started_;
    return running != nullptr ? &running->buffers() : nullptr;
  }

  // Java may hold a loan's address as a number, and hand it back at any time.
  std::vector<bool> scan(std::span<const Word> candidates) override {
    std::vector<bool> mentioned(candidates.size(), true);
    return mentioned;
  }

  [[nodiscard]] Usage usage() const override {
    const Session* running = started_;
    return running != nullptr ? running->usage() : Usage{};
  }

 private:
  Session& session() {
    if (Session* running = started_) {
      return *running;
    }
    const std::lock_guard lock(mutex_);
    throw early_ending_.value_or(Fault(Reason::kUnavailable, "the instance has not been started"));
  }

  const std::shared_ptr<ProcessFactory> factory_;
  Owner& owner_;
  const std::shared_ptr<AddressAllocator> addresses_;
  std::shared_ptr<Session> session_;
  std::atomic<Session*> started_ = nullptr;  // The same, for other threads.
  mutable std::mutex mutex_;
  std::optional<Fault> early_ending_;
};

class ProcessClass final : public SandboxClass {
 public:
  explicit ProcessClass(std::shared_ptr<ProcessFactory> factory) : factory_(std::move(factory)) {}

  std::unique_ptr<Instance> instantiate(Owner& owner, Instance* predecessor) override {
    return std::make_unique<ProcessInstance>(factory_, owner, static_cast<const ProcessInstance*>(predecessor));
  }

  void add_library(const std::shared_ptr<const LibraryFile>& file) override {
    factory_->libraries.add(file);
    factory_->confinement->add_library(file->path(), file->descriptor());
  }

  [[nodiscard]] bool exports(std::string_view name) const override { return factory_->libraries.exports(name); }
  [[nodiscard]] bool contains_string(std::string_view text) const override {
    return factory_->libraries.contains_string(text);
  }
  [[nodiscard]] bool contains_packed_text(std::string_view text) const override {
    return factory_->libraries.contains_packed_text(text);
  }

  void end_thread_early() override { ChannelPool::close_own_channels(); }

  // Each instance has the library somewhere else, on purpose.
  [[nodiscard]] bool has_stable_symbols() const override { return false; }

 private:
  const std::shared_ptr<ProcessFactory> factory_;
};

}  // namespace

std::unique_ptr<SandboxClass> load(std::shared_ptr<const LibraryFile> library, const std::string& server_program,
                                   Authority& authority) {
  return std::make_unique<ProcessClass>(
      std::make_shared<ProcessFactory>(std::move(library), server_program, authority));
}

}  // namespace cheri_jni::binary::process
