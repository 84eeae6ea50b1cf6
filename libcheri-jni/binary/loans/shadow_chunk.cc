#include "libcheri-jni/binary/loans/shadow_chunk.h"

#include <unistd.h>

#include <cstring>
#include <vector>

#include "libcheri-jni/support/bus_error.h"
#include "libcheri-jni/support/changes.h"
#include "libcheri-jni/support/kernel_calls.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::binary {
namespace {

// Other native code owns this memory, and may unmap it as soon as the call that used it has returned. So the kernel
// reads it. Gives null if the memory is gone.
const std::byte* read_untracked(std::span<std::byte> original, std::vector<std::byte>& copy) {
  copy.resize(original.size());
  const ssize_t size = read_own_memory(reinterpret_cast<std::uintptr_t>(original.data()), copy);
  return size == std::ssize(original) ? copy.data() : nullptr;
}

// Other threads may be writing the first two.
[[clang::no_sanitize("thread")]] bool have_both_changed(const volatile std::byte* one, const volatile std::byte* other,
                                                        std::span<const std::byte> agreed) {
  for (std::size_t index = 0; index < agreed.size(); ++index) {
    if (one[index] != agreed[index] && other[index] != agreed[index]) {
      return true;
    }
  }
  return false;
}

}  // namespace

ShadowChunk::ShadowChunk(Range pages, SharedBytes copy)
    : pages_(pages), copy_(copy), agreed_(std::make_unique_for_overwrite<std::byte[]>(pages.size())) {
  fill(pages);
}

void ShadowChunk::fill(Range range) {
  std::fill_n(agreed_at(range.begin), range.size(), kFiller);
  std::fill_n(copy_at(range.begin), range.size(), kFiller);
}

bool ShadowChunk::has_writable_bytes() const {
  return std::ranges::any_of(lent_.all(), [](const auto& part) { return part.value.writable; });
}

bool ShadowChunk::has_changed(Range range) const {
  return std::memcmp(copy_at(range.begin), agreed_at(range.begin), range.size()) != 0;
}

void ShadowChunk::update(Range range, const RangeMap<Lent>& lent) {
  range = range.within(pages_);
  for (const auto& old : lent_.overlapping(range)) {
    lent.for_each_gap(old.range.within(range), [&](Range ended) { fill(ended); });
  }
  lent_.erase(range);
  for (const auto& part : lent.overlapping(range)) {
    lent_.assign(part.range.within(range), part.value);
  }
}

bool ShadowChunk::sync_to_guest(Range range) {
  bool is_complete = true;
  std::vector<std::byte> read;
  for (const auto& each : lent_.overlapping(range)) {
    const Range part = each.range.within(range);
    const std::span<std::byte> original = each.value.window->original(part);
    const std::byte* from = each.value.window->allocation.is_tracked ? original.data() : read_untracked(original, read);
    const auto carry = [&] { carry_changes(from, agreed_at(part.begin), copy_at(part.begin), part.size()); };
    is_complete = from != nullptr && survives_bus_error(original, std::cref(carry)) && is_complete;
  }
  return is_complete;
}

bool ShadowChunk::has_conflict() const {
  return std::ranges::any_of(lent_.all(), [&](const auto& each) {
    const Range part = each.range;
    const std::span<std::byte> original = each.value.window->original(part);
    bool is_found = false;
    const auto look = [&] {
      is_found = have_both_changed(copy_at(part.begin), original.data(), {agreed_at(part.begin), part.size()});
    };
    return each.value.writable && has_changed(part) && survives_bus_error(original, std::cref(look)) && is_found;
  });
}

std::optional<Word> ShadowChunk::sync_to_host() {
  if (!has_changed(pages_)) {
    return std::nullopt;
  }
  Word checked = pages_.begin;
  const auto find_change_before = [&](Word end) -> std::optional<Word> {
    const std::byte* agreed = agreed_at(checked);
    const auto same = static_cast<Word>(
        has_changed({checked, end}) ? std::mismatch(agreed, agreed + (end - checked), copy_at(checked)).first - agreed
                                    : end - checked);
    return checked + same < end ? std::optional(checked + same) : std::nullopt;
  };
  auto writable = lent_.all() | std::views::filter([](const auto& part) { return part.value.writable; });
  for (const auto& part : writable) {
    if (const std::optional<Word> change = find_change_before(part.range.begin)) {
      return change;
    }
    checked = part.range.end;
  }
  if (const std::optional<Word> change = find_change_before(pages_.end)) {
    return change;
  }
  for (const auto& each : writable) {
    const Range part = each.range;
    const std::span<std::byte> original = each.value.window->original(part);
    const auto carry = [&] { carry_changes(copy_at(part.begin), agreed_at(part.begin), original.data(), part.size()); };
    if (has_changed(part) && !survives_bus_error(original, std::cref(carry))) {
      throw Fault(Reason::kBusError, "the file under a mapped buffer was truncated");
    }
  }
  return std::nullopt;
}

}  // namespace cheri_jni::binary
