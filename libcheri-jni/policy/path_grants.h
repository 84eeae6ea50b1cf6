// Choosing the grants for paths that a sandbox used.
#pragma once

#include <set>
#include <string>

#include "libcheri-jni/policy/policy.h"

namespace cheri_jni::policy {

// Absolute, with no links.
struct UsedPaths {
  std::set<std::string> looked_at;  // For metadata alone.
  std::set<std::string> read;
  std::set<std::string> written;
};

// What a denial suggests for writing `path`: as a rule its directory, since one file seldom comes alone.
std::string suggested_write_grant(const std::string& path);

// The fewest and narrowest grants that, added to `granted`, let the same run happen again. `looked_at` comes back
// empty.
UsedPaths grants_for(const UsedPaths& used, const Policy& granted);

}  // namespace cheri_jni::policy
