#include "libcheri-jni/capability/load.h"

#include <utility>

#include "libcheri-jni/capability/activation.h"
#include "libcheri-jni/capability/debugger.h"
#include "libcheri-jni/capability/image.h"
#include "libcheri-jni/capability/instance.h"
#include "libcheri-jni/capability/signals.h"
#include "libcheri-jni/capability/thread.h"
#include "libcheri-jni/support/fence.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::capability {
namespace {

class CapabilityClass final : public SandboxClass {
 public:
  CapabilityClass(SandboxFile file, Authority& authority) : image_(std::move(file)), authority_(authority) {
    if (image_.early_library().loses_exit_handlers) {
      log_line(text("sandbox \"", printable(authority.policy().name), "\" was built by an earlier cheri-jni cc, ",
                    "so its atexit handlers and destructors will not run. To have them run, rebuild it."));
    }
  }

  // A capability sandbox starts no threads, and dies only in a call, so it has nothing to tell its owner.
  std::unique_ptr<Instance> instantiate(Owner& /*owner*/, Instance* predecessor) override {
    return std::make_unique<CapabilityInstance>(image_, authority_, dynamic_cast<CapabilityInstance*>(predecessor));
  }

  [[nodiscard]] bool exports(std::string_view name) const override { return image_.exports(name); }
  [[nodiscard]] bool contains_string(std::string_view wanted) const override { return image_.contains_string(wanted); }
  [[nodiscard]] bool has_stable_symbols() const override { return true; }

 private:
  Image image_;
  DebuggerEntry debugger_entry_{image_.code(), image_.file().debug};
  Authority& authority_;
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

Word copy_to_heap(Guest& guest, std::span<const std::byte> bytes) {
  const Word pointer = dynamic_cast<Activation&>(guest).allocate(bytes.size(), Kind::kAllocation, false);
  guest.write(GuestPointer(pointer), bytes);
  return pointer;
}

}  // namespace cheri_jni::capability
