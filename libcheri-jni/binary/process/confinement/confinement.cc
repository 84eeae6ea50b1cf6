#include "libcheri-jni/binary/process/confinement/confinement.h"

#include <algorithm>
#include <cstdlib>
#include <mutex>

#include "libcheri-jni/binary/process/confinement/filter.h"
#include "libcheri-jni/binary/process/confinement/supervisor.h"
#include "libcheri-jni/fault.h"
#include "libcheri-jni/support/text.h"
#include "libcheri-jni/system/core/environment.h"

namespace cheri_jni {
namespace confinement {
namespace {

constexpr const char* kLibraryPath = "LD_LIBRARY_PATH";

class ClassConfinement final : public Confinement {
 public:
  ClassConfinement(Authority& authority, const Machine& machine)
      : authority_(authority),
        environment_(system_calls::environment_of(authority.policy())),
        thread_budget_(machine.control_groups_file, machine.control_groups_mount) {
    plan_.landlock_abi = require_kernel_support(machine);
    const std::vector<sock_filter>& program = filter_program();
    if (program.size() > std::size(plan_.filter)) {
      throw SetupError("libseccomp made a filter that is too long");
    }
    for (const std::string& path : authority.policy().write) {
      libraries_.add_writable_place(path);
    }
    usable_temporary_root();
    plan_.filter_length = program.size();
    std::copy(program.begin(), program.end(), plan_.filter);
    prepare_loader_environment();
  }

  void add_library(const std::string& path, int file) override { libraries_.add(path, file); }

  [[nodiscard]] std::vector<std::string> environment() const override {
    std::vector<std::string> variables;
    variables.reserve(environment_.size());
    for (const auto& [name, value] : environment_) {
      variables.push_back(text(name, '=', value));
    }
    return variables;
  }

  [[nodiscard]] cheri_jni_confinement_plan plan() const override {
    cheri_jni_confinement_plan plan = plan_;
    usable_temporary_root()->path().copy(plan.temporary_root, sizeof plan.temporary_root - 1);
    return plan;
  }

  std::unique_ptr<Supervisor> supervise(pid_t process, Descriptor listener, Approver& approver) override {
    return start_supervisor(authority_, libraries_, approver, process, std::move(listener), usable_temporary_root(),
                            thread_budget_);
  }

 private:
  // A cleaner may have deleted the last one, and someone else may have taken its name since.
  std::shared_ptr<TemporaryRoot> usable_temporary_root() const {
    const std::lock_guard lock(mutex_);
    if (temporary_root_ == nullptr || !temporary_root_->restore()) {
      auto fresh = std::make_shared<TemporaryRoot>();
      if (fresh->path().size() >= sizeof plan_.temporary_root) {
        throw SetupError("TMPDIR is too long");
      }
      libraries_.add_writable_place(fresh->path());
      temporary_root_ = std::move(fresh);
    }
    return temporary_root_;
  }

  void prepare_loader_environment() {
    for (const char* name : {"LD_AUDIT", "LD_PRELOAD"}) {
      if (environment_.contains(name)) {
        throw SetupError(text("the policy sets ", name, ", whose libraries would run before the process is confined"));
      }
    }
    // Dependencies are found where the JVM would have found them.
    if (const char* inherited = std::getenv(kLibraryPath)) {
      plan_.hides_library_path = environment_.emplace(kLibraryPath, inherited).second ? 1 : 0;
    }
    if (const auto found = environment_.find(kLibraryPath); found != environment_.end()) {
      libraries_.add_search_path(found->second, "");
    }
  }

  Authority& authority_;
  std::map<std::string, std::string> environment_;
  mutable std::mutex mutex_;
  mutable std::shared_ptr<TemporaryRoot> temporary_root_;
  mutable Libraries libraries_;
  ThreadBudget thread_budget_;
  cheri_jni_confinement_plan plan_{};
};

}  // namespace
}  // namespace confinement

std::unique_ptr<Confinement> Confinement::create(Authority& authority, const confinement::Machine& machine) {
  return std::make_unique<confinement::ClassConfinement>(authority, machine);
}

}  // namespace cheri_jni
