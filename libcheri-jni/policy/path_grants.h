// Choosing the grants for paths that a sandbox used.
#pragma once

#include <set>
#include <string>

#include "libcheri-jni/policy/broad_directories.h"
#include "libcheri-jni/policy/policy.h"
#include "libcheri-jni/policy/request.h"

namespace cheri_jni::policy {

using Paths = std::set<std::string>;  // Absolute, with no links.

struct UsedPaths {
  Paths looked_at;  // For metadata alone.
  Paths read;
  Paths written;
  Paths asked_to_read;  // Where Request::look_suffices.
  Paths asked_to_write;
};

struct PathGrants {
  Paths look;
  Paths read;
  Paths write;
  Paths withheld;  // What the next run may need too, and is too broad to give.
};

struct SuggestedGrant {
  std::string_view key;  // Empty if any grant that would do is too broad.
  std::string path;
};

// What a denial suggests. For writing a file, that is as a rule its directory, since one file seldom comes alone.
SuggestedGrant suggest_grant(const Request& request, const BroadDirectories& broad);

// The fewest and narrowest grants that, added to `granted`, let the same run happen again.
PathGrants grants_for(const UsedPaths& used, const Policy& granted, const BroadDirectories& broad);

}  // namespace cheri_jni::policy
