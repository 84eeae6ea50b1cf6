#include "jvm/agent/loading/library_groups.h"

#include <algorithm>
#include <filesystem>
#include <mutex>
#include <ranges>
#include <vector>

#include "jvm/agent/loading/sandbox_loader.h"
#include "jvm/agent/loading/unconfined_libraries.h"
#include "jvm/jdk/library_loading.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::agent {
namespace {

using binary::LibraryFile;
using File = std::shared_ptr<const LibraryFile>;

struct Member {
  std::shared_ptr<SandboxedLibrary> library;
  File file;
};
using Members = std::vector<Member>;

// Held from choosing a sandbox until the library is listed, so that two threads do not make one each for one group.
// Freeing other sandboxes meanwhile may run Java code that loads a library.
std::recursive_mutex placing_mutex;

std::mutex members_mutex;
[[clang::no_destroy]] std::vector<std::shared_ptr<SandboxedLibrary>> placed_libraries;  // Oldest first.

Members live_members(const Domain& domain) {
  Members members;
  const std::lock_guard lock(members_mutex);
  for (const auto& library : placed_libraries) {
    if (File file = library->domain.get() == &domain ? library->file.lock() : nullptr;
        file != nullptr && library->sandbox.load()->code.is_loaded()) {
      members.push_back({library, std::move(file)});
    }
  }
  return members;
}

std::string file_name_of(const std::string& path) { return std::filesystem::path(path).filename(); }

std::string link_name(const LibraryFile& file) { return binary::link_name(file.path(), file.linkage()); }

// A name among its strings is how a library that calls dlopen shows.
bool uses(const LibraryFile& user, const LibraryFile& used) {
  const auto mentions = [&](const std::string& name) {
    return name != link_name(user) && name != file_name_of(user.path()) && user.contains_string(name);
  };
  return user.needs(link_name(used)) || mentions(link_name(used)) || mentions(file_name_of(used.path()));
}

bool share_a_dependency(const LibraryFile& one, const LibraryFile& other) {
  const auto is_others_too = [&](const LibraryFile::Dependency& dependency) {
    return other.needs(binary::link_name(dependency.path, dependency.linkage));
  };
  return std::ranges::any_of(one.dependencies(), is_others_too) ||
         std::ranges::any_of(one.missing_names(), [&](const std::string& name) { return other.needs(name); });
}

// A plug-in, such as a parser's grammar, has a jar of its own, and Java hands its pointers to the main library.
bool share_a_package(const LibraryIdentity& one, const LibraryIdentity& other) {
  return std::ranges::any_of(one.packages, [&](const std::string& name) { return other.packages.contains(name); });
}

// Places one library.
class Placement {
 public:
  Placement(JNIEnv* env, Member newcomer, const std::string& matched)
      : env_(env),
        new_(std::move(newcomer)),
        identity_(new_.library->identity),
        place_(domain().configuration->place_for(
            matched, identity_.is_loaded_by_profile || identity_.is_named_as_profile ? identity_.profile : nullptr)),
        members_(live_members(domain())) {}

  // Gives the sandboxes that have lost all their libraries to this one's.
  std::vector<Sandbox*> run() {
    const auto group = std::ranges::find_if(members_, [&](const Member& each) { return should_join(each); });
    sandbox_ = group == members_.end() ? nullptr : group->library->sandbox.load();
    for (const File& file : unconfined_dependencies(*new_.file)) {
      add(file);
    }
    const std::vector<Sandbox*> emptied = bring_dependencies();
    new_.library->joined_as = add(new_.file) ? "" : new_.file->path();
    new_.library->sandbox = sandbox_;
    for (const Member& each : members_) {
      if (std::ranges::find(emptied, each.library->sandbox.load()) != emptied.end()) {
        each.library->sandbox = sandbox_;
      } else if (each.library->sandbox != sandbox_ && is_related(each)) {
        log_separation(each);
      }
    }
    return emptied;
  }

 private:
  [[nodiscard]] Domain& domain() const { return *new_.library->domain; }

  [[nodiscard]] bool has_same_loader(const Member& other) const {
    const GlobalReference& loader = other.library->identity.loader;
    return static_cast<bool>(loader) == static_cast<bool>(identity_.loader) &&
           env_->IsSameObject(loader.get(), identity_.loader.get());
  }

  // Without a profile, it takes a library that Java calls into to make a half.
  [[nodiscard]] bool has_same_half(const Member& other) const {
    const LibraryIdentity& theirs = other.library->identity;
    return share_addresses(identity_.halves, theirs.halves) ||
           (!identity_.half.empty() && identity_.half == theirs.half &&
            (identity_.has_jni_functions || theirs.has_jni_functions || identity_.is_loaded_by_profile));
  }

  // Known libraries of different groups only ever have run-time libraries in common.
  [[nodiscard]] bool is_related(const Member& other) const {
    const Profile* theirs = other.library->identity.profile;
    const bool are_strangers =
        identity_.profile != nullptr && theirs != nullptr && identity_.profile->group != theirs->group;
    return has_same_loader(other) && !are_strangers &&
           (has_same_half(other) || uses(*new_.file, *other.file) || uses(*other.file, *new_.file) ||
            share_a_dependency(*new_.file, *other.file) || share_a_package(identity_, other.library->identity));
  }

  [[nodiscard]] bool only_serves_others(const Sandbox* sandbox) const {
    return std::ranges::none_of(members_, [&](const Member& each) {
      return each.library->sandbox == sandbox && each.library->identity.has_jni_functions;
    });
  }

  // To join a sandbox is to share its memory and its grants. So a library's own word is not enough where either may be
  // malicious, and the policy's word on where it runs is final.
  [[nodiscard]] bool should_join(const Member& other) const {
    const Sandbox& sandbox = *other.library->sandbox;
    if (!is_related(other)) {
      return false;
    }
    if (sandbox.name == place_.sandbox) {
      return true;
    }
    // A sandbox takes its name and policy from the first library that Java calls into.
    if (place_.has_table || (identity_.has_jni_functions && only_serves_others(&sandbox))) {
      return false;
    }
    if (!identity_.is_loaded_by_profile) {
      return !is_either_strict(sandbox);
    }
    // A file can claim any half by the names that it exports. Only the class that loads it chooses this one.
    return is_either_strict(sandbox) ? identity_.half == other.library->identity.half : has_same_half(other);
  }

  [[nodiscard]] bool is_either_strict(const Sandbox& other) const {
    return other.policy().strict || (sandbox_ != nullptr ? sandbox_->policy().strict : place_.is_strict);
  }

  // Java loaded some libraries only so that this one would find them. Those move here if nothing else is in their
  // sandbox, which is then given. Otherwise one is loaded a second time, but never in place of a library that exists.
  std::vector<Sandbox*> bring_dependencies() {
    std::vector<Sandbox*> emptied;
    for (const Member& each : members_) {
      Sandbox* theirs = each.library->sandbox;
      if (theirs != sandbox_ && only_serves_others(theirs) && is_related(each) && !is_either_strict(*theirs) &&
          std::ranges::find(emptied, theirs) == emptied.end()) {
        emptied.push_back(theirs);
      }
    }
    Members brought;
    for (const Member& each : members_ | std::views::reverse) {
      const auto needs_it = [&](const Member& user) {
        return user.file->missing_names().contains(link_name(*each.file));
      };
      const auto stands_in = [&](const Member& other) {
        return other.library->sandbox == sandbox_ && link_name(*other.file) == link_name(*each.file);
      };
      const bool is_needed = !each.library->identity.has_jni_functions &&
                             (needs_it(new_) || std::ranges::any_of(brought, needs_it)) &&
                             std::ranges::none_of(members_, stands_in);
      if (is_needed || std::ranges::find(emptied, each.library->sandbox.load()) != emptied.end()) {
        brought.push_back(each);
      }
    }
    for (const Member& each : brought | std::views::reverse) {
      add(each.file);
    }
    return emptied;
  }

  // Says whether it had to make the sandbox.
  bool add(const File& file) {
    if (sandbox_ != nullptr) {
      sandbox_->code.get()->sandbox_class->add_library(file);
      new_.library->to_load.push_back(file->path());
      return false;
    }
    sandbox_ = &new_library_sandbox(domain(), domain().configuration->authority(place_.sandbox, identity_.profile));
    load_binary_sandbox(env_, *sandbox_, file);
    return true;
  }

  void log_separation(const Member& other) const {
    log_line(printable(text(file_name_of(new_.file->path()), " in sandbox \"", sandbox_->name, "\" and ",
                            file_name_of(other.file->path()), " in sandbox \"", other.library->sandbox.load()->name,
                            "\" seem to work together, but share no memory. If they must, list both under `libraries` "
                            "in one table of the policy file.")));
  }

  JNIEnv* env_;
  const Member new_;
  const LibraryIdentity& identity_;
  const LibraryPlace place_;
  const Members members_;
  Sandbox* sandbox_ = nullptr;
};

void place_binary(JNIEnv* env, const std::shared_ptr<SandboxedLibrary>& library, const std::string& matched,
                  const File& file) {
  library->file = file;
  library->identity = identify_library(env, *library->domain->configuration, matched, *file);
  std::unique_lock placing(placing_mutex);
  const std::vector<Sandbox*> emptied = Placement(env, {library, file}, matched).run();
  library->sandbox.load()->add_alias(matched);
  attach_halves(env, library->identity.loader.get(), library->identity.halves, *library->sandbox.load());
  {
    const std::lock_guard lock(members_mutex);
    placed_libraries.push_back(library);
  }
  placing.unlock();
  for (Sandbox* sandbox : emptied) {
    sandbox->unload(env);
  }
}

}  // namespace

bool SandboxedLibrary::exports(std::string_view symbol) const {
  const std::shared_ptr<Code> code = sandbox.load()->code.get();
  const File own = file.lock();
  return own != nullptr ? own->exports(symbol) : code->sandbox_class->exports(symbol);
}

std::shared_ptr<SandboxedLibrary> place_library(JNIEnv* env, Domain& domain, const std::string& matched,
                                                const std::string& path) {
  auto library = std::make_shared<SandboxedLibrary>();
  library->domain = domain.shared_from_this();
  const std::string rebuilt = domain.configuration->place_for(matched, nullptr).sandbox_file;
  if (const std::string& chosen = rebuilt.empty() ? path : rebuilt; chosen.ends_with(".sandbox")) {
    library->sandbox = &new_library_sandbox(domain, domain.configuration->authority(matched));
    load_capability_sandbox(env, *library->sandbox, chosen);
  } else {
    place_binary(env, library, matched, open_library_file(env, chosen));
  }
  const LocalFrame frame(env);
  if (jclass requester = jdk::library_requester(env)) {
    library->sandbox.load()->code.get()->library->add_owner_class(env, requester);
  }
  return library;
}

void remove_library(JNIEnv* env, const SandboxedLibrary& library) {
  Sandbox* sandbox = library.sandbox;
  std::unique_lock lock(members_mutex);
  std::erase_if(placed_libraries, [&](const auto& each) { return each.get() == &library; });
  if (std::ranges::none_of(placed_libraries, [&](const auto& each) { return each->sandbox == sandbox; })) {
    lock.unlock();
    sandbox->unload(env);
  }
}

}  // namespace cheri_jni::agent
