#include "libcheri-jni/binary/process/confinement/confinement.h"

#include <algorithm>

#include "libcheri-jni/binary/process/confinement/filter.h"
#include "libcheri-jni/binary/process/confinement/supervisor.h"
#include "libcheri-jni/fault.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni {
namespace confinement {
namespace {

class ClassConfinement final : public Confinement {
 public:
  ClassConfinement(Authority& authority, const Machine& machine)
      : authority_(authority),
        environment_(authority.policy()),
        thread_budget_(machine.control_groups_file, machine.control_groups_mount) {
    plan_.landlock_abi = require_kernel_support(machine);
    const std::vector<sock_filter>& program = filter_program();
    if (program.size() > std::size(plan_.filter)) {
      throw SetupError("libseccomp made a filter that is too long");
    }
    plan_.filter_length = program.size();
    std::copy(program.begin(), program.end(), plan_.filter);
    plan_.hides_library_path = environment_.inherited_library_path() ? 1 : 0;
  }

  void add_library(const std::string& path, int file) override { environment_.libraries().add(path, file); }

  [[nodiscard]] std::vector<std::string> environment() const override {
    std::vector<std::string> variables = environment_.variables();
    if (const auto& directories = environment_.inherited_library_path()) {
      variables.push_back(text("LD_LIBRARY_PATH=", *directories));
    }
    return variables;
  }

  [[nodiscard]] cheri_jni_confinement_plan plan() const override {
    cheri_jni_confinement_plan plan = plan_;
    static_assert(sizeof plan.temporary_root > binary::Environment::kLongestTemporaryRoot);
    environment_.temporary_root()->path().copy(plan.temporary_root, sizeof plan.temporary_root - 1);
    return plan;
  }

  std::unique_ptr<Supervisor> supervise(pid_t process, Descriptor listener, Approver& approver) override {
    return start_supervisor(authority_, environment_.libraries(), approver, process, std::move(listener),
                            environment_.temporary_root(), thread_budget_);
  }

 private:
  Authority& authority_;
  cheri_jni_confinement_plan plan_{};
  mutable binary::Environment environment_;
  ThreadBudget thread_budget_;
};

}  // namespace
}  // namespace confinement

std::unique_ptr<Confinement> Confinement::create(Authority& authority, const confinement::Machine& machine) {
  return std::make_unique<confinement::ClassConfinement>(authority, machine);
}

}  // namespace cheri_jni
