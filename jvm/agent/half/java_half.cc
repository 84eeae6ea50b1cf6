#include "jvm/agent/half/java_half.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <limits>
#include <shared_mutex>
#include <unordered_map>

#include "jvm/agent/half/membership.h"
#include "jvm/boundary/resources/region_loans.h"
#include "jvm/jdk/direct_buffer.h"
#include "jvm/jdk/raw_access.h"
#include "libcheri-jni/abi/region_layout.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::agent {
namespace {

using Bytes = std::vector<std::byte>;

constexpr Word kEverything = std::numeric_limits<jlong>::max();
constexpr std::size_t kLargestCopy = 64 << 20;
constexpr Word kNoHeap[2] = {0, 0};

std::shared_mutex numbers_mutex;
[[clang::no_destroy]] std::unordered_map<int, std::weak_ptr<JavaHalf>> halves_by_number;
int next_number = 0;

std::mutex publishing_mutex;

// The memory of this thread's latest accesses, so that no one frees it under them. A copy has two ends.
thread_local std::array<std::shared_ptr<void>, 2> memory_in_use;

// Tries each region. The first one's reason is the one to give.
template <typename Action>
auto in_any(const std::vector<JavaHalf::Region>& regions, const Action& action) {
  for (std::size_t index = 1; index < regions.size(); ++index) {
    try {
      return action(*regions[index]);
    } catch (const Fault&) {
      continue;
    }
  }
  return action(*regions.at(0));
}

binary::LastingRegion::Place copy_of(binary::LastingRegion& region, Word address, std::size_t size) {
  auto copy = std::make_shared<Bytes>(size);
  region.read(address, *copy);
  return {copy->data(), true, copy};
}

}  // namespace

std::shared_ptr<JavaHalf> JavaHalf::create(std::shared_ptr<Domain> domain, bool is_named) {
  const std::lock_guard lock(numbers_mutex);
  auto half = std::make_shared<JavaHalf>(std::move(domain), next_number, is_named);
  halves_by_number[next_number++] = half;
  return half;
}

JavaHalf::~JavaHalf() {
  const std::lock_guard lock(numbers_mutex);
  halves_by_number.erase(number_);
}

std::shared_ptr<JavaHalf> JavaHalf::numbered(int number) {
  std::shared_lock lock(numbers_mutex);
  const auto found = halves_by_number.find(number);
  std::shared_ptr<JavaHalf> half = found == halves_by_number.end() ? nullptr : found->second.lock();
  lock.unlock();
  if (half == nullptr) {
    fail(Reason::kUnavailable, "this class was copied from a Java half that has been unloaded");
  }
  const std::lock_guard own(half->mutex_);
  return half->leader_ != nullptr ? half->leader_ : half;
}

std::vector<std::shared_ptr<JavaHalf>> JavaHalf::all() {
  std::vector<std::shared_ptr<JavaHalf>> halves;
  const std::shared_lock lock(numbers_mutex);
  for (const auto& [number, each] : halves_by_number) {
    if (std::shared_ptr<JavaHalf> half = each.lock()) {
      halves.push_back(std::move(half));
    }
  }
  return halves;
}

int JavaHalf::add_class(JNIEnv* env, const std::string& package) {
  jdk::prepare_raw_checks(env);
  std::unique_lock lock(mutex_);
  if (const std::shared_ptr<JavaHalf> leader = leader_) {
    lock.unlock();
    return leader->add_class(env, package);
  }
  if (!package.empty() && packages_.insert(package).second) {
    learn();
  }
  if (!has_classes_) {
    numbers_.push_back(number_);
    hold_regions();
    publish(env);
    has_classes_ = true;
  }
  return number_;
}

// Most halves never have a raw access, and their sandboxes' regions then go when the library is unloaded.
void JavaHalf::hold_regions() {
  for (const std::weak_ptr<binary::LastingRegion>& each : std::exchange(attached_, {})) {
    if (Region region = each.lock()) {
      regions_.push_back(std::move(region));
    }
  }
  if (sandbox_ != nullptr && regions_.empty()) {
    regions_.push_back(std::make_shared<binary::LastingRegion>());
  }
}

void JavaHalf::publish(JNIEnv* env) {
  if (numbers_.empty()) {
    return;
  }
  jdk::HalfBounds bounds{0, kEverything, kNoHeap, 0, 0};
  if (!regions_.empty()) {
    const binary::Range pool = regions_.front()->pool();
    bounds.shared_begin = pool.begin;
    bounds.shared_end = pool.end;
  }
  if (sandbox_ != nullptr || early_loans_.end != 0) {
    bounds = {bounds.shared_begin, bounds.shared_end, regions_.front()->heap_bounds(), bounds.shared_begin,
              bounds.shared_end};
  } else if (is_unconfined_) {
    bounds = {0, kEverything, kNoHeap, 0, kEverything};
  } else if (is_watched_) {
    bounds.end = 0;
  }
  const std::lock_guard lock(publishing_mutex);
  for (const int number : numbers_) {
    jdk::set_half_bounds(env, number, bounds);
  }
}

void JavaHalf::attach(JNIEnv* env, SandboxBase& sandbox, const Region& region) {
  const std::lock_guard lock(mutex_);
  const SandboxBase* before = sandbox_;
  const bool is_first = before == nullptr || !sandbox_.load()->code.is_loaded();
  if (numbers_.empty()) {
    std::erase_if(attached_, [&](const auto& each) { return each.expired() || (is_first && each.lock() == region); });
    if (std::ranges::none_of(attached_, [&](const auto& each) { return each.lock() == region; })) {
      attached_.insert(is_first ? attached_.begin() : attached_.end(), region);
    }
    if (is_first) {
      sandbox_ = &sandbox;
    }
    return;
  }
  const auto known = std::ranges::find(regions_, region);
  if (known != regions_.end() && (!is_first || before == &sandbox)) {
    return;
  }
  const bool has_other_pool = !regions_.empty() && known != regions_.begin();
  if (before == nullptr && (has_other_pool || !early_memory_.is_empty())) {
    log_line(printable(text("sandbox \"", sandbox.name, "\" cannot see memory whose address Java code in ",
                            packages_.empty() ? "its Java half" : *packages_.begin(),
                            " got before the library was loaded. If it needs that memory, load the library earlier.")));
  }
  if (before == nullptr && has_unbounded_segment_) {
    log_line(printable(text("the Java half of sandbox \"", sandbox.name, "\" made a segment over all of memory before ",
                            "the library was loaded. Accesses through that segment are not checked.")));
  }
  std::erase(regions_, region);
  regions_.insert(is_first ? regions_.begin() : regions_.end(), region);
  if (is_first) {
    sandbox_ = &sandbox;
    is_watched_ = false;
    learn();
    publish(env);
  }
}

void JavaHalf::leave_unconfined(JNIEnv* env) {
  const std::lock_guard lock(mutex_);
  is_unconfined_ = true;
  publish(env);
}

void JavaHalf::join(JNIEnv* env, const std::shared_ptr<JavaHalf>& leader) {
  const std::scoped_lock lock(mutex_, leader->mutex_);
  if (is_watched_.exchange(false)) {
    leader_ = leader;
    leader->numbers_.insert(leader->numbers_.end(), numbers_.begin(), numbers_.end());
    leader->early_memory_.add_all(early_memory_);
    leader->packages_.merge(packages_);
    leader->has_learned_ = true;
    leader->hold_regions();
    leader->learn();
    leader->publish(env);
  }
}

void JavaHalf::learn_own_package(const std::string& package) {
  const std::lock_guard lock(mutex_);
  packages_.insert(package);
  has_learned_ = true;
  learn();
}

// Its own packages go in too. They would be checked anyway, but all must then share one pool from the start.
void JavaHalf::learn() {
  if (const SandboxBase* sandbox = sandbox_; sandbox != nullptr && has_learned_) {
    for (const std::string& package : packages_) {
      domain_->configuration->learn_java_half(sandbox->name, package);
    }
  }
}

std::vector<JavaHalf::Region> JavaHalf::regions() {
  const std::lock_guard lock(mutex_);
  return regions_;
}

JavaHalf::Region JavaHalf::existing_region() {
  const std::lock_guard lock(mutex_);
  return regions_.empty() ? nullptr : regions_.front();
}

JavaHalf::Region JavaHalf::pool(JNIEnv* env) {
  const std::lock_guard lock(mutex_);
  if (sandbox_ == nullptr && (is_unconfined_ || is_watched_)) {
    return nullptr;
  }
  if (regions_.empty()) {
    // Each allocation comes here until it succeeds, so only the first waits for a collection.
    regions_.push_back(std::exchange(has_sought_region_, true) ? binary::LastingRegion::create()
                                                               : new_region(env, true));
    publish(env);
  }
  return regions_.front();
}

// Whether an address that lies in no region may be used as it is.
bool JavaHalf::is_unchecked(Word address) {
  const std::lock_guard lock(mutex_);
  return sandbox_ == nullptr && !early_loans_.contains(address);
}

std::optional<JavaHalf::Place> JavaHalf::find_early(Word address, std::size_t size) {
  const std::lock_guard lock(mutex_);
  return early_memory_.find(address, size);
}

// Memory that Java can read but not reach, such as the C library's own, comes as a copy.
JavaHalf::Place JavaHalf::locate(Word address, std::size_t size, bool is_write) {
  return in_any(regions(), [&](binary::LastingRegion& region) {
    try {
      return region.locate(address, size, is_write);
    } catch (const Fault&) {
      if (is_write || size > kLargestCopy) {
        throw;
      }
      return copy_of(region, address, size);
    }
  });
}

bool JavaHalf::has_memory_at(Word address) {
  try {
    return sandbox_ != nullptr && locate(address, 1, false).address != nullptr;
  } catch (const Fault&) {
    return false;
  }
}

Word JavaHalf::resolve(Word address, std::size_t size, bool is_write) {
  if (is_unchecked(address)) {
    return address;
  }
  const std::optional<Place> early = find_early(address, size);
  if (early && is_write && !early->writable) {
    fail(Reason::kPermission, "Java's ", size, "-byte write at ", hexadecimal(address), " is in a read-only buffer");
  }
  SandboxBase* sandbox = sandbox_;
  Place place = early ? *early : locate(sandbox != nullptr ? sandbox->map_pointer(address) : address, size, is_write);
  memory_in_use[1] = std::exchange(memory_in_use[0], std::move(place.keep_alive));
  return reinterpret_cast<Word>(place.address);
}

Word JavaHalf::wrap(JNIEnv* env, jobject object, Word own_address, std::size_t size, bool is_read_only) {
  const Word address = views_.address_of(env, object, own_address);
  if (is_unchecked(address)) {
    return address;
  }
  const std::optional<Place> early = find_early(address, size);
  SandboxBase* sandbox = sandbox_;
  Place place = early ? *early : locate(sandbox != nullptr ? sandbox->map_pointer(address) : address, size, false);
  bool is_copy = !early && !cheri_jni_is_shadow(address);  // Unless it is at its own address.
  if (!place.writable && !is_read_only) {
    auto copy = std::make_shared<Bytes>(place.address, place.address + size);
    place = {copy->data(), true, copy};
    is_copy = true;
  }
  const auto target = reinterpret_cast<Word>(place.address);
  if (target != address || early) {
    views_.add(env, object, address, target, std::move(place.keep_alive), is_copy ? size : 0);
  }
  return target;
}

bool JavaHalf::hold(JNIEnv* env, jobject object, Word address, std::size_t size) {
  const std::shared_ptr<jdk::DirectMemory> memory = jdk::DirectMemory::containing(address, size);
  if (memory != nullptr) {
    views_.add(env, object, address, address, memory, 0);
  }
  return memory != nullptr;
}

Word JavaHalf::lend(JNIEnv* env, jobject buffer, Word address) {
  if (const Word shown = views_.address_of(env, buffer, address); shown != address) {
    return shown;
  }
  std::unique_lock lock(mutex_);
  if (sandbox_ == nullptr && (!expects_sandbox_ || is_unconfined_ || is_watched_)) {
    if (const std::optional<jdk::DirectBuffer> direct = jdk::DirectBuffer::of(env, buffer)) {
      early_memory_.add(*direct);
    }
    return address;
  }
  const Region region = pool(env);
  lock.unlock();
  const Word lent = boundary::lend_to_java_half(env, *region, buffer);
  if (const auto direct = sandbox_ == nullptr && lent != address ? jdk::DirectBuffer::of(env, buffer) : std::nullopt) {
    const Word end = lent + direct->size() + 1;
    lock.lock();
    early_loans_ = {early_loans_.end == 0 ? lent : std::min(early_loans_.begin, lent), std::max(early_loans_.end, end)};
    publish(env);
  }
  return lent;
}

Word JavaHalf::freed(Word address) {
  const auto owns = [&](const Region& region) { return region->owns(address); };
  if (sandbox_ != nullptr && std::ranges::none_of(regions(), owns)) {
    fail(Reason::kInvalidFree, "Java frees ", hexadecimal(address), ", which the library's Java half did not allocate");
  }
  return address;
}

}  // namespace cheri_jni::agent
