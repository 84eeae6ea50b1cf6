#include "libcheri-jni/binary/session/binary_class.h"

#include "libcheri-jni/binary/libraries/library_set.h"

namespace cheri_jni::binary {
namespace {

struct ClassParts {
  ClassParts(std::shared_ptr<const LibraryFile> library, const Policy& policy, Engine given_engine)
      : name(policy.name), limits(policy.limits), libraries(std::move(library)), engine(std::move(given_engine)) {}

  const std::string name;
  const Limits limits;
  LibrarySet libraries;
  const Engine engine;
};

// It has no session until it is started.
class BinaryInstance final : public Instance {
 public:
  BinaryInstance(std::shared_ptr<ClassParts> parts, Owner& owner, const BinaryInstance* predecessor)
      : parts_(std::move(parts)),
        owner_(owner),
        addresses_(predecessor != nullptr ? predecessor->addresses_
                                          : std::make_shared<AddressAllocator>(owner.lasting_region())) {}

  ~BinaryInstance() override {
    if (session_ != nullptr) {
      session_->shut_down();
    }
  }

  void start(Host& host) override {
    try {
      const std::shared_ptr<BinarySession> made =
          parts_->engine.make_session({parts_->name, parts_->limits, addresses_}, owner_);
      made->start_watching();
      session_ = made;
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
      session().load_library(parts_->libraries.first().path(), host);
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

  void load(const std::string& path, Host& host) override { session().load_library(path, host); }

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
    const Word address = session().find_symbol(name);
    return address != 0 ? std::optional(address) : std::nullopt;
  }

  [[nodiscard]] Address classify(Word value) const override {
    const BinarySession* running = started_;
    if (running == nullptr) {
      return Address::kNone;
    }
    const SharedRegion& region = *running->region();
    const cheri_jni_layout& layout = region.layout();
    if (cheri_jni_heap_address(value) - layout.heap < layout.heap_size) {
      return Address::kOwn;
    }
    if (cheri_jni_is_buffer_loan(layout.origin, value) || region.lasting()->pool().contains(value)) {
      return Address::kOfJava;
    }
    // Once all addresses have been used, too many other numbers would pass for one.
    const bool is_telling = layout.stale_end - layout.stale_begin <= CHERI_JNI_SPAN;
    return is_telling && cheri_jni_is_stale(&layout, value) ? Address::kStale : Address::kNone;
  }

  [[nodiscard]] bool pin(Word pointer) override { return session().pin(pointer); }

  abi::Result call(EntryPoint function, const abi::Arguments& arguments, Host& host) override {
    return session().call_function(function.value, arguments, host);
  }

  void finish(Host& host) override { session().finish_library(host); }

  // Where the threads were is worth a moment's wait, unless Java simply wants the instance gone.
  void terminate(const Fault& cause) override {
    const std::lock_guard lock(mutex_);
    if (BinarySession* running = started_) {
      running->end(cause, cause.reason() != Reason::kTerminated && running->has_calls());
    } else if (!early_ending_) {
      early_ending_ = cause;
    }
  }

  [[nodiscard]] bool has_ended() const override {
    if (const BinarySession* running = started_) {
      return running->has_ended();
    }
    const std::lock_guard lock(mutex_);
    return early_ending_.has_value();
  }

  bool recycle() override { return false; }

  void end_loan(Word pointer) override { session().end_loan(pointer); }

  [[nodiscard]] BorrowedBuffers* borrowed_buffers() override {
    BinarySession* running = started_;
    return running != nullptr ? &running->buffers() : nullptr;
  }

  // Java may hold a loan's address as a number, and hand it back at any time.
  std::vector<bool> scan(std::span<const Word> candidates) override {
    std::vector<bool> mentioned(candidates.size(), true);
    return mentioned;
  }

  [[nodiscard]] Usage usage() const override {
    const BinarySession* running = started_;
    return running != nullptr ? running->usage() : Usage{};
  }

 private:
  BinarySession& session() {
    if (BinarySession* running = started_) {
      return *running;
    }
    fail_unstarted();
  }

  [[noreturn, gnu::noinline]] void fail_unstarted() {
    const std::lock_guard lock(mutex_);
    throw early_ending_.value_or(Fault(Reason::kUnavailable, "the instance has not been started"));
  }

  const std::shared_ptr<ClassParts> parts_;
  Owner& owner_;
  const std::shared_ptr<AddressAllocator> addresses_;
  std::shared_ptr<BinarySession> session_;
  std::atomic<BinarySession*> started_ = nullptr;  // The same, for other threads.
  mutable std::mutex mutex_;
  std::optional<Fault> early_ending_;
};

class BinaryClass final : public SandboxClass {
 public:
  explicit BinaryClass(std::shared_ptr<ClassParts> parts) : parts_(std::move(parts)) {}

  std::unique_ptr<Instance> instantiate(Owner& owner, Instance* predecessor) override {
    return std::make_unique<BinaryInstance>(parts_, owner, static_cast<const BinaryInstance*>(predecessor));
  }

  void add_library(const std::shared_ptr<const LibraryFile>& file) override {
    parts_->libraries.add(file);
    parts_->engine.add_library(file);
  }

  [[nodiscard]] bool exports(std::string_view name) const override { return parts_->libraries.exports(name); }
  [[nodiscard]] bool contains_string(std::string_view text) const override {
    return parts_->libraries.contains_string(text);
  }
  [[nodiscard]] bool contains_packed_text(std::string_view text) const override {
    return parts_->libraries.contains_packed_text(text);
  }

  void end_thread_early() override { parts_->engine.end_thread_early(); }

  // Each instance has the library somewhere else, on purpose.
  [[nodiscard]] bool has_stable_symbols() const override { return false; }

 private:
  const std::shared_ptr<ClassParts> parts_;
};

}  // namespace

std::unique_ptr<SandboxClass> make_binary_class(std::shared_ptr<const LibraryFile> library, const Policy& policy,
                                                Engine engine) {
  return std::make_unique<BinaryClass>(std::make_shared<ClassParts>(std::move(library), policy, std::move(engine)));
}

}  // namespace cheri_jni::binary
