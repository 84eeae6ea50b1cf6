// Whose policy a class loader's native code runs under: that of an org.cherijni.Domain, or else the application's.
#pragma once

#include <jni.h>

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "libcheri-jni/policy/configuration.h"

namespace cheri_jni::agent {

// One run of a domain, or the application. It owns its sandboxes, so whoever keeps one of those keeps the domain.
// Thread-safe.
struct Domain : std::enable_shared_from_this<Domain> {
  Domain(std::string given_name, std::shared_ptr<Configuration> given_configuration)
      : name(std::move(given_name)), configuration(std::move(given_configuration)) {}

  [[nodiscard]] bool is_application() const { return name.empty(); }

  // How Java knows a sandbox of this domain.
  [[nodiscard]] std::string qualify(const std::string& sandbox) const {
    return is_application() ? sandbox : name + '/' + sandbox;
  }

  const std::string name;
  const std::shared_ptr<Configuration> configuration;
  std::atomic<bool> has_ended = false;                   // For good: nothing may be loaded or started in it any more.
  std::atomic<std::uint64_t> processor_nanoseconds = 0;  // As in Usage, up to when each instance was last measured.
  std::vector<std::shared_ptr<void>> sandboxes;          // Only lifecycle/sandbox.cc uses this.
};

// Set in Agent_OnLoad, and constant once Java code runs.
[[clang::no_destroy]] inline std::shared_ptr<Domain> application;

// Gives the domain a loader, and with it all that have the loader among their parents. Throws SetupError or Fault.
void assign_loader(jobject loader, std::shared_ptr<Domain> domain);

// These run no Java code. Null is the boot loader, or no class.
std::shared_ptr<Domain> domain_of_loader(JNIEnv* env, jobject loader);
std::shared_ptr<Domain> domain_of_class(JNIEnv* env, jclass type);

}  // namespace cheri_jni::agent
