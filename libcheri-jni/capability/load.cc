#include "libcheri-jni/capability/load.h"

#include <ctime>
#include <utility>

#include "libcheri-jni/capability/image/debugger.h"
#include "libcheri-jni/capability/image/image.h"
#include "libcheri-jni/capability/instance.h"
#include "libcheri-jni/capability/operations.h"
#include "libcheri-jni/capability/services/unsupported.h"
#include "libcheri-jni/capability/threads/signals.h"
#include "libcheri-jni/capability/threads/thread.h"
#include "libcheri-jni/support/fence.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::capability {
namespace {

// A POSIX rule has a digit for its offset. Of the zones' names, few have one.
bool is_in_named_zone(const Policy& policy) {
  if (const auto zone = policy.environment.find("TZ"); zone != policy.environment.end()) {
    return zone->second.find_first_of("0123456789") == std::string::npos && zone->second != "UTC";
  }
  tzset();
  return timezone != 0 || daylight != 0;
}

class CapabilityClass final : public SandboxClass {
 public:
  CapabilityClass(SandboxFile file, Authority& authority) : image_(std::move(file)), authority_(authority) {
    log_what_it_lacks();
  }

  std::unique_ptr<Instance> instantiate(Owner& owner, Instance* predecessor) override {
    return std::make_unique<CapabilityInstance>(image_, authority_, settings_, owner,
                                                dynamic_cast<CapabilityInstance*>(predecessor));
  }

  [[nodiscard]] bool exports(std::string_view name) const override { return image_.exports(name); }
  [[nodiscard]] bool contains_string(std::string_view wanted) const override { return image_.contains_string(wanted); }
  [[nodiscard]] bool has_stable_symbols() const override { return true; }
  void end_thread_early() override { ThreadEnds::serve_this_thread(); }

 private:
  void log_what_it_lacks() const {
    const std::string& name = authority_.policy().name;
    const auto lacks = [&](std::string_view what) {
      log_line(
          text("sandbox \"", printable(name), "\" was built by an earlier cheri-jni cc, so ", what, ". Rebuild it."));
    };
    const EarlyLibrary& early = image_.early_library();
    const cheri_jni_encoding encoding = settings_.locales.first_encoding();
    if (early.loses_exit_handlers) {
      lacks("its atexit handlers and destructors will not run");
    }
    if (early.loses_key_destructors) {
      lacks("the destructors of its pthread keys will not run");
    }
    if (early.ignores_named_zones && is_in_named_zone(authority_.policy())) {
      lacks("its local time is UTC");
    }
    if (early.ignores_locales && encoding != CHERI_JNI_ASCII) {
      lacks("it takes each byte for a character");
    }
    // Conversions say so themselves, but these are too frequent to look at the locale.
    if (encoding == CHERI_JNI_OTHER_ENCODING &&
        image_.has_code_of({"isalpha", "isalnum", "islower", "isupper", "isprint", "tolower", "toupper"})) {
      log_unsupported(name, "classify bytes beyond ASCII in a locale that is not UTF-8");
    }
  }

  Image image_;
  DebuggerEntry debugger_entry_{image_.code(), image_.file().debug};
  Authority& authority_;
  ClassSettings settings_{authority_.policy(), image_.exports("cheri_jni_environment")};
};

}  // namespace

std::unique_ptr<SandboxClass> load(const std::string& path, Authority& authority) {
  prepare_fences();
  Thread::prepare();
  install_signal_handlers();
  try {
    return std::make_unique<CapabilityClass>(SandboxFile::parse(read_file(path)), authority);
  } catch (const SetupError& error) {
    throw SetupError(text("cannot load ", printable(path), ": ", error.what()));
  }
}

void unblock_signals() {
  if (Thread::current_if_any() != nullptr) {
    Thread::unblock_signals();
  }
}

Word copy_to_heap(Guest& guest, std::span<const std::byte> bytes) {
  const Word pointer =
      allocate(dynamic_cast<CapabilityGuest&>(guest).space.instance, bytes.size(), Kind::kAllocation, false);
  guest.write(GuestPointer(pointer), bytes);
  return pointer;
}

}  // namespace cheri_jni::capability
