#include "libcheri-jni/system/files/grants.h"

#include <algorithm>

#include "libcheri-jni/support/placeholders.h"
#include "libcheri-jni/system/core/call_error.h"
#include "libcheri-jni/system/files/forbidden.h"
#include "libcheri-jni/system/files/paths.h"

namespace cheri_jni::system_calls {

void Grants::add(const std::string& path, Access access) {
  Grant grant{path, {}, access, {}};
  try {
    grant.root = resolve(path, LastLink::kFollow, [&](const std::string& link_path, int link) {
      grant.links.push_back(link_path);
      return is_on_procfs(link) ? std::nullopt : std::optional(link_target(link));
    });
  } catch (const CallError&) {
    return;  // A loop of links leads nowhere, so it grants nothing.
  }
  grants_.push_back(std::move(grant));
}

Grants Grants::through_present_links() const {
  Grants present;
  for (const Grant& grant : grants_) {
    if (!grant.links.empty()) {
      present.add(grant.given, grant.access);
    }
  }
  return present;
}

bool Grants::covers(std::string_view path, Access access) const {
  return std::any_of(grants_.begin(), grants_.end(), [&](const Grant& grant) {
    return grant.access >= access && relate(path, grant.root) >= Relation::kSame;
  });
}

bool Grants::names(std::string_view path, Access access) const {
  return std::any_of(grants_.begin(), grants_.end(), [&](const Grant& grant) {
    return grant.access >= access && relate(path, grant.root) == Relation::kSame;
  });
}

bool Grants::any_root(Access access, bool (*test)(const std::string& root)) const {
  return std::ranges::any_of(grants_, [&](const Grant& grant) { return grant.access >= access && test(grant.root); });
}

bool Grants::leads_through(std::string_view path, Access access) const {
  const auto is_below = [&](const std::string& place) { return is_within(place, path); };
  return std::any_of(grants_.begin(), grants_.end(), [&](const Grant& grant) {
    const Relation relation = relate(path, grant.root);
    return grant.access >= access && (relation == Relation::kAbove || relation == Relation::kSame ||
                                      std::any_of(grant.links.begin(), grant.links.end(), is_below));
  });
}

}  // namespace cheri_jni::system_calls
