#include "libcheri-jni/binary/translated/window.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <tuple>

#include "libcheri-jni/binary/region/mapping_budget.h"
#include "libcheri-jni/binary/region/range_map.h"
#include "libcheri-jni/setup_failure.h"
#include "libcheri-jni/support/descriptor.h"
#include "libcheri-jni/system/core/call_error.h"
#include "libcheri-jni/system/files/paths.h"

namespace cheri_jni::binary::translated {
namespace {

using system_calls::checked;
using system_calls::refuse;
using system_calls::require;

constexpr int kReserving = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;

// Null pointers and small negative ones must fault.
constexpr Word kLowestOffset = Word{128} << 20;
constexpr Word kHighestOffset = CHERI_JNI_SPAN - translator::kGuardSize;

// The translator reads code as data.
int real_protection(int protection) { return (protection & PROT_WRITE) | (protection != PROT_NONE ? PROT_READ : 0); }

void* mapped(void* result) {
  require(result != MAP_FAILED, errno);
  return result;
}

// Replacing pages in the window fails only if the JVM has run out of mappings, or the kernel out of memory. The second
// could leave a gap, so the instance ends.
void require_replaced(void* result) {
  if (result == MAP_FAILED) {
    throw Fault(Reason::kLimitExceeded, text("the JVM's process cannot change its mappings: ", error_text(errno)));
  }
}

}  // namespace

// A range of the window, with a part beginning at each of its ends for as long as this lives. The mutex is held.
class Window::Change {
 public:
  Change(Window& window, Word address, Word size)
      : begin(address % CHERI_JNI_SPAN), end(begin + size), upper_bits(address - begin), parts_(window.parts_) {
    require(address % CHERI_JNI_PAGE == 0 && size % CHERI_JNI_PAGE == 0, EINVAL);
    require(size != 0 && can_map(address, size), ENOMEM);
    // One sandbox may have half of the JVM's mappings.
    if ((!parts_.contains(begin) || !parts_.contains(end)) &&
        (std::ssize(parts_) >= mapping_limit() / 2 || !can_sandboxes_map_more())) {
      refuse("take more of the mappings that vm.max_map_count allows the JVM", ENOMEM);
    }
    for (const Word offset : {begin, end}) {
      mappings_of_sandboxes += parts_.emplace(offset, std::prev(parts_.upper_bound(offset))->second).second ? 1 : 0;
    }
  }
  Change(const Change&) = delete;
  Change& operator=(const Change&) = delete;

  // The kernel joins neighbours that are alike too, unless they hold private pages.
  ~Change() {
    for (auto part = parts_.lower_bound(begin); part->first <= end;) {
      const Mapping& mapping = part->second;
      const bool joins = mapping == std::prev(part)->second && (mapping.is_shared || !mapping.was_writable);
      part = joins ? parts_.erase(part) : std::next(part);
      mappings_of_sandboxes -= joins ? 1 : 0;
    }
  }

  void for_each(const std::function<void(Word begin, Word end, Mapping&)>& action) const {
    for (auto part = parts_.find(begin); part->first != end; ++part) {
      action(part->first, std::next(part)->first, part->second);
    }
  }

  [[nodiscard]] bool is_own(const Mapping& mapping) const {
    return mapping.source != 0 && mapping.upper_bits == upper_bits;
  }

  // Fails if the range has the low bits of another that is in use.
  void require_room(bool may_replace) const {
    for_each([&](Word, Word, const Mapping& mapping) {
      if (mapping.source != 0 && !is_own(mapping)) {
        refuse("map memory at a fixed address that it was not given", ENOMEM);
      }
      require(mapping.source == 0 || may_replace, EEXIST);
    });
  }

  void become(const Mapping& mapping) const {
    const auto first = parts_.find(begin);
    first->second = mapping;
    mappings_of_sandboxes -= std::distance(std::next(first), parts_.find(end));
    parts_.erase(std::next(first), parts_.find(end));
  }

  const Word begin;
  const Word end;
  const Word upper_bits;

 private:
  std::map<Word, Mapping>& parts_;
};

Window::Addresses::Addresses() {
  constexpr Word kRoom = 2 * (CHERI_JNI_SPAN + translator::kGuardSize);
  auto* const room = static_cast<std::byte*>(mmap(nullptr, kRoom, PROT_NONE, kReserving, -1, 0));
  if (room == MAP_FAILED) {
    fail_setup("cannot start a translated sandbox: reserving addresses for its memory");
  }
  std::byte* const lowest = room + translator::kGuardSize;
  base = lowest + (CHERI_JNI_SPAN - std::bit_cast<Word>(lowest) % CHERI_JNI_SPAN) % CHERI_JNI_SPAN;
  std::byte* const end = base + CHERI_JNI_SPAN + translator::kGuardSize;
  munmap(room, static_cast<std::size_t>(base - lowest));
  munmap(end, static_cast<std::size_t>(room + kRoom - end));
}

Window::Addresses::~Addresses() { munmap(base - translator::kGuardSize, CHERI_JNI_SPAN + 2 * translator::kGuardSize); }

// The last part marks the end, and lies beyond every Change.
Window::Window()
    : machine_(std::bit_cast<Word>(reserved_.base), CHERI_JNI_SPAN),
      parts_{{0, Mapping{}}, {CHERI_JNI_SPAN, Mapping{}}} {
  mappings_of_sandboxes += std::ssize(parts_);
}

Window::~Window() { mappings_of_sandboxes -= std::ssize(parts_); }

bool Window::read(GuestPointer from, void* to, std::size_t size) const {
  const std::byte* bytes = find(from, size);
  return bytes != nullptr && translator::try_copy(to, bytes, size);
}

bool Window::write(GuestPointer to, const void* from, std::size_t size) const {
  std::byte* bytes = find(to, size);
  return bytes != nullptr && translator::try_copy(bytes, from, size);
}

bool Window::can_map(Word address, Word size) {
  return address >> kAddressBits == 0 && Range{kLowestOffset, kHighestOffset}.contains(address % CHERI_JNI_SPAN, size);
}

// Whoever counts pages goes first, or a busy guest could put that off.
std::unique_lock<std::mutex> Window::take_turn() {
  std::unique_lock lock(mutex_);
  counted_.wait(lock, [&] { return counters_ == 0; });
  return lock;
}

std::optional<int> Window::protection_at(GuestPointer address) {
  const Word offset = address.unchecked() % CHERI_JNI_SPAN;
  const auto lock = take_turn();
  const Mapping& mapping = std::prev(parts_.upper_bound(offset))->second;
  return mapping.source != 0 && mapping.upper_bits == address.unchecked() - offset ? std::optional(mapping.protection)
                                                                                   : std::nullopt;
}

// The guest's runtime places all that the library maps. This is for what comes before: the loader and the C library.
// It goes down from the top, as the low bits of the addresses there are those of few texts and common numbers.
Word Window::find_room(Word size) const {
  for (auto next = parts_.lower_bound(CHERI_JNI_RUNTIME_END); next->first > CHERI_JNI_RUNTIME_BEGIN; --next) {
    const auto& [offset, mapping] = *std::prev(next);
    const Word begin = std::max<Word>(offset, CHERI_JNI_RUNTIME_BEGIN);
    const Word end = std::min<Word>(next->first, CHERI_JNI_RUNTIME_END);
    if (mapping.source == 0 && size <= end - begin) {
      return end - size;
    }
  }
  refuse("map so much memory outside its heap", ENOMEM);
}

void Window::reserve_again(Word begin, Word end) {
  require_replaced(mmap(reserved_.base + begin, end - begin, PROT_NONE, kReserving | MAP_FIXED, -1, 0));
}

// A file can refuse mmap, and a mapping can refuse to grow, after the kernel has cleared the way. So both are done
// outside the window, and the result is moved in.
void Window::move_in(void* mapping, Word size, Word begin, Word new_size) {
  const auto move = [&](int flags) {
    void* moved = mremap(mapping, size, new_size, flags, reserved_.base + begin);
    if (const int error = errno; moved == MAP_FAILED) {
      munmap(mapping, size);
      errno = error;
    }
    return moved;
  };
  if (size != new_size) {
    mapping = mapped(move(MREMAP_MAYMOVE));
    size = new_size;
  }
  require_replaced(move(MREMAP_MAYMOVE | MREMAP_FIXED));
}

void Window::note_use(Word address, Word size) {
  for (Word part = address / CHERI_JNI_GIB; part * CHERI_JNI_GIB < address + size; ++part) {
    used_[part / 64] |= Word{1} << part % 64;
  }
}

void Window::tell_translator(Word begin, Word end, const Mapping& mapping) {
  using enum translator::Code;
  const bool may_change = (mapping.protection & PROT_WRITE) != 0 || (mapping.is_shared && mapping.source != kRegion);
  machine_.set_code(mapping.upper_bits + begin, end - begin,
                    (mapping.protection & PROT_EXEC) == 0 ? kNone : (may_change ? kChanging : kFixed));
}

Word Window::map(Word address, Word size, Placement placement, int protection, const Backing& backing) {
  const auto lock = take_turn();
  const Change change(*this, placement == Placement::kAnywhere ? find_room(size) : address, size);
  change.require_room(placement == Placement::kReplacing);
  const bool has_name = backing.file >= 0 && !backing.is_region;
  const Mapping mapping{
      .upper_bits = change.upper_bits,
      .source = backing.is_region ? kRegion : ++last_source_,
      .file_shift = backing.offset - change.begin,
      .protection = protection,
      .is_shared = backing.is_shared,
      .was_writable = !backing.is_shared && (protection & PROT_WRITE) != 0,
      .path = has_name ? std::make_shared<std::string>(system_calls::path_of(backing.file)) : nullptr};
  // The guest's runtime frees memory by mapping the region anew, which is as a rule there already.
  bool is_there = backing.is_region;
  change.for_each([&](Word, Word, Mapping part) {
    part.protection = protection;
    is_there &= part == mapping;
  });
  if (is_there) {
    checked(mprotect(reserved_.base + change.begin, size, real_protection(protection)));
  } else {
    const int flags = backing.file < 0 ? kReserving : MAP_NORESERVE | (backing.is_shared ? MAP_SHARED : MAP_PRIVATE);
    void* made = mapped(
        mmap(nullptr, size, real_protection(protection), flags, backing.file, static_cast<off_t>(backing.offset)));
    madvise(made, size, MADV_DONTDUMP);  // A core dump of the JVM would fill in every hole.
    move_in(made, size, change.begin, size);
  }
  note_use(change.upper_bits + change.begin, size);
  change.become(mapping);
  tell_translator(change.begin, change.end, mapping);
  return change.upper_bits + change.begin;
}

void Window::unmap(Word address, Word size) {
  const auto lock = take_turn();
  const Change change(*this, address, size);
  change.for_each([&](Word begin, Word end, Mapping& mapping) {
    if (change.is_own(mapping)) {
      reserve_again(begin, end);
      tell_translator(begin, end, {.upper_bits = change.upper_bits});
      mapping = {};
    }
  });
}

void Window::protect(Word address, Word size, int protection) {
  const auto lock = take_turn();
  const Change change(*this, address, size);
  change.for_each([&](Word begin, Word end, Mapping& mapping) {
    require(change.is_own(mapping), ENOMEM);
    checked(mprotect(reserved_.base + begin, end - begin, real_protection(protection)));
    mapping.protection = protection;
    mapping.was_writable |= !mapping.is_shared && (protection & PROT_WRITE) != 0;
    tell_translator(begin, end, mapping);
  });
}

void Window::apply(Word address, Word size, const std::function<int(std::byte*, std::size_t)>& action, unsigned mask,
                   unsigned traits) {
  const auto lock = take_turn();
  const Change change(*this, address, size);
  bool has_gap = false;
  change.for_each([&](Word begin, Word end, Mapping& mapping) {
    if (!change.is_own(mapping)) {
      has_gap = true;
      return;
    }
    // Even a call that fails may have changed them.
    mapping.traits = static_cast<std::uint8_t>((mapping.traits & ~mask) | traits);
    checked(action(reserved_.base + begin, end - begin));
  });
  require(!has_gap, ENOMEM);
}

// mremap would leave a gap at the source, so it is first asked for a second mapping, outside the window.
void Window::remap(Word address, Word size, Word target, Word new_size) {
  const auto lock = take_turn();
  const Word moved = std::max<Word>(std::min(size, new_size), CHERI_JNI_PAGE);
  Mapping mapping;
  {
    const Change source(*this, address, moved);
    mapping = parts_.at(source.begin);
    source.for_each([&](Word, Word, const Mapping& part) { require(source.is_own(part) && part == mapping, EFAULT); });
    mapping.file_shift += source.begin;
  }
  require(size != 0 || mapping.is_shared, EINVAL);
  if (target == address && new_size > size) {
    const Change added(*this, address + size, new_size - size);
    added.for_each([](Word, Word, const Mapping& part) { require(part.source == 0, ENOMEM); });
  }
  const Change place(*this, target, new_size);
  place.require_room(true);
  std::byte* const source = find(GuestPointer(address), moved);
  void* const second = mapping.is_shared ? mremap(source, 0, moved, MREMAP_MAYMOVE)
                                         : mremap(source, moved, moved, MREMAP_MAYMOVE | MREMAP_DONTUNMAP, nullptr);
  if (second == MAP_FAILED && errno == EINVAL && !mapping.is_shared) {
    refuse("move or grow a private mapping of a file, or one outside its heap, before Linux 5.13", ENOMEM);
  }
  move_in(mapped(second), moved, place.begin, new_size);
  mapping.upper_bits = place.upper_bits;
  mapping.source = ++last_source_;
  mapping.file_shift -= place.begin;
  note_use(target, new_size);
  place.become(mapping);
  tell_translator(place.begin, place.end, mapping);
}

void Window::clear() {
  const auto lock = take_turn();
  std::ignore = mmap(reserved_.base, CHERI_JNI_SPAN, PROT_NONE, kReserving | MAP_FIXED, -1, 0);
  mappings_of_sandboxes -= std::ssize(parts_) - 2;
  parts_.erase(std::next(parts_.begin()), std::prev(parts_.end()));
}

std::size_t Window::count_parts() {
  const auto lock = take_turn();
  return parts_.size();
}

std::vector<Window::Entry> Window::entries() {
  const auto lock = take_turn();
  return list_entries();
}

std::vector<Window::Entry> Window::list_entries() const {
  std::vector<Entry> found;
  for (auto part = parts_.begin(); part->first != CHERI_JNI_SPAN; ++part) {
    if (const Mapping& mapping = part->second; mapping.source != 0) {
      found.push_back({mapping.upper_bits + part->first, mapping.upper_bits + std::next(part)->first, mapping});
    }
  }
  return found;
}

// With the mutex held throughout, as `remap` could move pages to where they have been looked for already.
std::uint64_t Window::private_bytes(std::uint64_t enough, std::uint64_t most_to_count) {
  ++counters_;
  const std::lock_guard lock(mutex_);
  --counters_;
  counted_.notify_all();
  std::vector<Entry> candidates = list_entries();
  std::erase_if(candidates, [](const Entry& entry) { return !entry.mapping.was_writable; });
  std::uint64_t bytes = 0;
  for (const Entry& entry : candidates) {
    bytes += entry.end - entry.begin;
  }
  const Descriptor page_map(bytes > enough && bytes <= most_to_count ? open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC)
                                                                     : -1);
  for (const Entry& entry : page_map.is_open() ? candidates : std::vector<Entry>()) {
    std::array<std::uint64_t, 2048> pages{};
    for (Word next = entry.begin; next < entry.end; next += pages.size() * CHERI_JNI_PAGE) {
      const std::size_t count = std::min<Word>(pages.size(), (entry.end - next) / CHERI_JNI_PAGE);
      const Word place = std::bit_cast<Word>(find(GuestPointer(next), 0)) / CHERI_JNI_PAGE * sizeof pages[0];
      if (pread(page_map.get(), pages.data(), count * sizeof pages[0], static_cast<off_t>(place)) > 0) {
        // The top three bits say that a page is present, swapped out, and a file's.
        const auto is_free = [](std::uint64_t page) { return page >> 62 == 0 || (page >> 61 & 1) != 0; };
        bytes -= CHERI_JNI_PAGE * static_cast<Word>(std::count_if(pages.begin(), pages.begin() + count, is_free));
      }
    }
  }
  return bytes;
}

}  // namespace cheri_jni::binary::translated
