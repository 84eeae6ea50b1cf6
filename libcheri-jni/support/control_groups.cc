#include "libcheri-jni/support/control_groups.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "libcheri-jni/support/kernel_facts.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni {
namespace {

// For no limit, version 2 writes "max", and version 1 a number near 2^63.
std::uint64_t read_limit(const std::string& file) {
  const std::uint64_t limit = number_after("", read_facts(AT_FDCWD, file), 10).value_or(MemoryBudget::kUnlimited);
  return limit >> 62 == 0 ? limit : MemoryBudget::kUnlimited;
}

// Each version has only its own names.
std::uint64_t read_use(const std::string& limit_file) {
  const std::string facts = '\n' + read_facts(AT_FDCWD, limit_file.substr(0, limit_file.rfind('/')) + "/memory.stat");
  const auto sum = [&](std::initializer_list<const char*> names) {
    std::uint64_t bytes = 0;
    for (const char* name : names) {
      bytes += number_after(text('\n', name, ' '), facts, 10).value_or(0);
    }
    return bytes;
  };
  return limit_file.ends_with(".max")
             ? sum({"anon", "shmem", "kernel_stack", "pagetables", "slab_unreclaimable", "sock"})
             : sum({"total_rss", "total_shmem"});
}

}  // namespace

// A container may see only its own group, as the top of the mount, so every level of the path is tried.
std::vector<std::string> ControlGroups::having(std::string_view controller, std::string_view file) const {
  std::vector<std::string> found;
  const std::string lines = '\n' + read_facts(AT_FDCWD, membership);
  for (const auto& [label, top] : {std::pair{text(':', controller, ":/"), text(mount, '/', controller)},
                                   std::pair{std::string("\n0::/"), mount}}) {
    const std::size_t line = lines.find(label);
    if (line == std::string::npos) {
      continue;
    }
    const std::size_t start = line + label.size() - 1;
    std::string group = lines.substr(start, lines.find('\n', start) - start);
    for (group += group == "/" ? "" : "/"; !group.empty();) {
      group.resize(group.rfind('/'));
      if (access(text(top, group, '/', file).c_str(), R_OK) == 0) {
        found.push_back(top + group);
      }
    }
  }
  return found;
}

MemoryBudget::MemoryBudget(const ControlGroups& groups) {
  for (const char* file : {"memory.max", "memory.limit_in_bytes"}) {
    for (const std::string& group : groups.having("memory", file)) {
      limit_files_.push_back(text(group, '/', file));
    }
  }
}

std::uint64_t MemoryBudget::limit() const {
  std::uint64_t least = kUnlimited;
  for (const std::string& file : limit_files_) {
    least = std::min(least, read_limit(file));
  }
  return least;
}

MemoryBudget::Room MemoryBudget::room() const {
  Room least;
  for (const std::string& file : limit_files_) {
    if (const std::uint64_t limit = read_limit(file); limit != kUnlimited) {
      const std::uint64_t left = limit - std::min(limit, read_use(file));
      least = left < least.left ? Room{limit, left} : least;
    }
  }
  return least;
}

}  // namespace cheri_jni
