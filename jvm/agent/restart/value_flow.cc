#include "jvm/agent/restart/value_flow.h"

#include <classfile_constants.h>

#include <algorithm>
#include <optional>
#include <ranges>

#include "jvm/agent/restart/number_names.h"
#include "jvm/boundary/classes/descriptor.h"

namespace cheri_jni::agent {
namespace {

// Where a word of the stack, or a local variable, may have come from. A long has this in its first word.
using Origins = std::set<Location>;
constexpr Location kZero{nullptr, 0};
constexpr Location kNegative{nullptr, 1};

constexpr int kDeepestHelper = 3;

// By opcode: the words that an instruction takes from the stack, and those that it leaves.
constexpr std::string_view kTaken =
    "00000000000000000000000000000000000000000000002222222212121111122221111222211113434333312000000024242"
    "42424242424242412122323232424240111222111222111422441111112222222200011121210000000000011111111001100";
constexpr std::string_view kLeft =
    "01111111122111221111212121111122221111222211111212111100000000000000000000000000000000000000000012121"
    "21212121212121212121212121212120212112122121111111110000000000000001000000000000000000111101100010001";
constexpr unsigned char kLengths[] = JVM_OPCODE_LENGTH_INITIALIZER;

std::size_t words_of(std::string_view type) { return type == "V" ? 0 : type == "J" || type == "D" ? 2 : 1; }
bool is_within(int opcode, int first, int last) { return opcode >= first && opcode <= last; }

// Whether a method that cannot be followed may keep a number that it is passed, or return one that was kept.
bool may_keep_numbers(const ConstantPool::Reference& method) {
  constexpr std::string_view kForgetful[] = {"java/io/Print", "java/lang/Math", "java/lang/String", "java/lang/System"};
  const bool makes_text = method.descriptor.ends_with(")Ljava/lang/String;");
  return !makes_text && !names_measure(method.name) && method.name != "ordinal" && method.name != "remaining" &&
         std::ranges::none_of(kForgetful, [&](std::string_view owner) { return method.owner.starts_with(owner); });
}

// As in java.util.function.
bool is_functional(std::string_view name) {
  return name == "accept" || name == "test" || name.starts_with("apply") || name.starts_with("getAs");
}

struct Frame {
  // Says whether that added anything. A local variable that is not set on every way here cannot be read.
  bool merge(const Frame& other) {
    bool has_grown = false;
    const auto add = [&](Origins& to, const Origins& from) {
      const std::size_t before = to.size();
      to.insert(from.begin(), from.end());
      has_grown |= to.size() != before;
    };
    for (const auto& [index, origins] : other.locals) {
      if (const auto own = locals.find(index); own != locals.end()) {
        add(own->second, origins);
      }
    }
    for (std::size_t index = 0; index < std::min(stack.size(), other.stack.size()); ++index) {
      add(stack[index], other.stack[index]);
    }
    return has_grown;
  }

  std::map<std::size_t, Origins> locals;
  std::vector<Origins> stack;
};

}  // namespace

// Runs one method, whose code the JVM has verified, on origins in place of values.
class ValueFlow::Interpreter {
 public:
  Interpreter(ValueFlow& flow, const ClassMember& method, const ConstantPool& pool, int depth)
      : flow_(flow),
        method_(method),
        self_(flow.classes_.overridden(method)),
        pool_(pool),
        depth_(depth),
        code_(flow.classes_.bytecodes(method)),
        is_visited_(code_.size()) {
    const auto first = flow.places_.lower_bound({method.method, 0});
    is_running_ = first != flow.places_.end() && first->first == method.method;
    is_called_by_jdk_ = flow.called_by_jdk_.contains(method.method) || is_functional(method.name);
  }

  std::set<int> run() {
    Frame entry;
    std::size_t local = method_.is(JVM_ACC_STATIC) ? 0 : 1;
    int parameter = 0;
    for (const std::string_view type : boundary::parse_method_descriptor(method_.descriptor).parameters) {
      if (is_integer(type)) {
        entry.locals[local] = {{&self_, parameter}};
        copy(is_called_by_jdk_ ? Origins{kEscaped} : Origins(), {&self_, parameter});
      }
      local += words_of(type);
      ++parameter;
    }
    stored_ = entry;
    // JVMTI does not tell where the handlers are, but they are what nothing else reaches.
    for (std::size_t at = 0; at < code_.size(); at += length_at(at)) {
      if (!is_visited_[at]) {
        jump(at, at == 0 ? entry : Frame{stored_.locals, {{}}});
        run_pending();
      }
    }
    return returned_;
  }

 private:
  [[nodiscard]] std::int32_t number_at(std::size_t at, std::size_t bytes) const {
    std::int32_t number = static_cast<std::int8_t>(code_.at(at));  // NOLINT(bugprone-signed-char-misuse): it is signed.
    for (std::size_t index = 1; index < bytes; ++index) {
      number = number << 8 | code_.at(at + index);
    }
    return number;
  }
  [[nodiscard]] std::size_t index_at(std::size_t at) const { return static_cast<std::uint16_t>(number_at(at, 2)); }

  [[nodiscard]] std::size_t length_at(std::size_t at) const {
    const std::size_t table = (at + 4) / 4 * 4;
    switch (code_[at]) {
      case JVM_OPC_tableswitch:
        return table - at + 16 + 4 * static_cast<std::size_t>(number_at(table + 8, 4) - number_at(table + 4, 4));
      case JVM_OPC_lookupswitch:
        return table - at + 8 + 8 * static_cast<std::size_t>(number_at(table + 4, 4));
      case JVM_OPC_wide:
        return code_.at(at + 1) == JVM_OPC_iinc ? 6 : 4;
      default:
        return kLengths[std::min<int>(code_[at], JVM_OPC_MAX)];
    }
  }

  void jump(std::size_t target, const Frame& frame) {
    const auto [known, is_new] = frames_.try_emplace(target, frame);
    if (is_new || known->second.merge(frame)) {
      pending_.insert(target);
    }
  }

  void run_pending() {
    while (!pending_.empty()) {
      std::size_t at = pending_.extract(pending_.begin()).value();
      frame_ = frames_.at(at);
      while (at < code_.size() && (is_visited_[at] = true, step(at))) {
        at += length_at(at);
        if (frames_.contains(at) || is_running_) {
          jump(at, frame_);
          break;
        }
      }
    }
  }

  Origins pop(std::size_t words) {
    Origins origins;
    for (; words != 0 && !frame_.stack.empty(); --words) {
      origins.merge(frame_.stack.back());
      frame_.stack.pop_back();
    }
    return origins;
  }

  void push(const Origins& origins, std::size_t words) {
    for (std::size_t index = 0; index < words; ++index) {
      frame_.stack.push_back(index == 0 ? origins : Origins());
    }
  }

  void observe(const Origins& origins) { flow_.observed.insert(origins.begin(), origins.end()); }

  void copy(const Origins& origins, Location target) {
    for (const Location& origin : origins) {
      flow_.copies_[origin].insert(target);
      flow_.sources_[target].insert(origin);
    }
  }

  // For a member that cannot be resolved.
  [[nodiscard]] Location beyond(const ConstantPool::Reference& member) const {
    return member.owner.empty() || flow_.classes_.is_linked(member.owner) ? kEscaped : kUnlinked;
  }

  void escape(const Origins& origins, Location target) {
    observe(origins);
    copy(origins, target);
  }

  // Gives each word that a thread holds here a location of its own, which then shows what can still become of it.
  void note_frame(std::size_t at) {
    const auto note = [&](Origins& origins, std::ptrdiff_t word) {
      const int number = words_in_frames_.try_emplace({at, word}, words_in_frames_.size()).first->second;
      const Location held{&method_, Location::kResult - 1 - number};
      copy(origins, held);
      origins.insert(held);
      return held;
    };
    for (auto& [index, origins] : frame_.locals) {
      if (!origins.empty()) {
        stored_.locals[index].insert(note(origins, static_cast<std::ptrdiff_t>(index)));
      }
    }
    for (std::ptrdiff_t index = 0; index < std::ssize(frame_.stack); ++index) {
      if (!frame_.stack[index].empty()) {
        note(frame_.stack[index], -1 - index);
      }
    }
  }

  // `test` is the opcode that branches on the outcome.
  void compare(const Origins& left, const Origins& right, int test) {
    const bool is_equality =
        test == JVM_OPC_ifeq || test == JVM_OPC_ifne || test == JVM_OPC_if_icmpeq || test == JVM_OPC_if_icmpne;
    const bool is_sign = test == JVM_OPC_iflt || test == JVM_OPC_ifge;
    for (const auto& [value, other] : {std::tie(left, right), std::tie(right, left)}) {
      if (is_equality && (other.empty() || other == Origins{kZero})) {
        flow_.compared_with_constant.insert(value.begin(), value.end());
      }
      if (other == Origins{kZero} && is_equality) {
        flow_.compared_with_zero.insert(value.begin(), value.end());
      } else if (other != Origins{kNegative} && (other != Origins{kZero} || !is_sign)) {
        observe(value);
      }
    }
  }

  void access_field(int opcode, const ConstantPool::Reference& reference) {
    const ClassMember* field =
        is_integer(reference.descriptor) ? flow_.classes_.resolve(reference, *method_.owner) : nullptr;
    const bool is_read = opcode == JVM_OPC_getfield || opcode == JVM_OPC_getstatic;
    const Origins value = pop(is_read ? 0 : words_of(reference.descriptor));
    pop(opcode >= JVM_OPC_getfield ? 1 : 0);
    if (field != nullptr && value != Origins{kZero} && value != Origins{kNegative}) {
      (is_read ? flow_.read : flow_.stored).insert({field});
    }
    if (is_read) {
      push(is_integer(reference.descriptor) ? Origins{field != nullptr ? Location{field} : beyond(reference)}
                                            : Origins(),
           words_of(reference.descriptor));
    } else if (field != nullptr) {
      copy(value, {field});
    } else {
      escape(value, beyond(reference));
    }
  }

  // For an argument of a lambda's making. Its class may not be there yet, but its body is: a method of this class,
  // whose first parameters are what it captures.
  void capture(const Origins& argument, std::string_view descriptor, int index) {
    const std::vector<std::string_view> captured = boundary::parse_method_descriptor(descriptor).parameters;
    for (const ClassMember& body : method_.owner->members) {
      const int receivers = body.is(JVM_ACC_STATIC) ? 0 : 1;
      if (body.method == nullptr || body.name.find("lambda$") == std::string::npos || index < receivers) {
        continue;
      }
      const std::vector<std::string_view> own = boundary::parse_method_descriptor(body.descriptor).parameters;
      if (std::mismatch(captured.begin() + receivers, captured.end(), own.begin(), own.end()).first == captured.end()) {
        copy(argument, {&body, index - receivers});
      }
    }
    for (const ClassMember* constructor : flow_.classes_.lambdas(*method_.owner, descriptor)) {
      copy(argument, {constructor, index});
    }
  }

  // A helper that returns its argument, as many that check one do, would otherwise mix up the values of all its
  // callers.
  void invoke(int opcode, const ConstantPool::Reference& reference) {
    const auto [parameters, result] = boundary::parse_method_descriptor(reference.descriptor);
    const bool matters = is_integer(result) || std::ranges::any_of(parameters, is_integer);
    const ClassMember* callee = matters ? flow_.classes_.resolve(reference, *method_.owner) : nullptr;
    const bool may_keep = matters && callee == nullptr && may_keep_numbers(reference);
    Origins returned;
    if (is_integer(result) && (callee != nullptr || may_keep)) {
      returned = {callee != nullptr ? Location{callee} : beyond(reference)};
    }
    for (int index = static_cast<int>(parameters.size()) - 1; index >= 0; --index) {
      Origins argument = pop(words_of(parameters[index]));
      if (reference.owner == "java/lang/Math" && reference.name == "toIntExact") {
        returned = argument;
      } else if (argument.empty()) {
        continue;
      } else if (opcode == JVM_OPC_invokedynamic && result != "Ljava/lang/String;") {
        capture(argument, reference.descriptor, index);
      } else if (callee == nullptr) {
        may_keep ? escape(argument, beyond(reference)) : observe(argument);
      } else {
        copy(argument, {callee, index});
        if (is_integer(result) && depth_ < kDeepestHelper && flow_.analyse(*callee, depth_ + 1).contains(index)) {
          returned.merge(argument);
        }
      }
    }
    pop(opcode == JVM_OPC_invokestatic || opcode == JVM_OPC_invokedynamic ? 0 : 1);
    push(returned, words_of(result));
  }

  void give_back(const Origins& value) {
    copy(is_called_by_jdk_ ? value : Origins(), kEscaped);
    for (const Location& origin : value) {
      if (origin.member == &self_ && origin.parameter >= 0 && &self_ == &method_) {
        returned_.insert(origin.parameter);
      } else {
        copy({origin}, {&self_});
      }
    }
  }

  void shuffle(int opcode) {
    std::vector<Origins>& stack = frame_.stack;
    const int count = opcode == JVM_OPC_swap ? 1 : (opcode - JVM_OPC_dup) / 3 + 1;
    const int depth = opcode == JVM_OPC_swap ? 2 : (opcode - JVM_OPC_dup) % 3 + count;
    if (std::ssize(stack) >= depth) {
      const std::vector<Origins> top(stack.end() - count, stack.end());
      stack.insert(stack.end() - depth, top.begin(), top.end());
      pop(opcode == JVM_OPC_swap ? 1 : 0);
    }
  }

  void branch_by_table(std::size_t at) {
    const std::size_t table = (at + 4) / 4 * 4;
    jump(at + number_at(table, 4), frame_);
    for (std::size_t entry = table + 12; entry < at + length_at(at);
         entry += code_[at] == JVM_OPC_tableswitch ? 4 : 8) {
      jump(at + number_at(entry, 4), frame_);
    }
  }

  // Says whether the next instruction can follow.
  bool step(std::size_t at) {
    const bool is_wide = code_[at] == JVM_OPC_wide;
    const int opcode = code_.at(is_wide ? at + 1 : at);
    const std::size_t taken = kTaken.at(opcode) - '0';
    const std::size_t left = kLeft.at(opcode) - '0';
    const auto local = [&](int first_short_form) -> std::size_t {
      return opcode >= first_short_form ? (opcode - first_short_form) % 4
             : is_wide                  ? index_at(at + 2)
                                        : code_.at(at + 1);
    };
    if (is_running_ && flow_.places_.contains({method_.method, static_cast<jlocation>(at)})) {
      note_frame(at);
    }
    if (opcode == JVM_OPC_iconst_0 || opcode == JVM_OPC_lconst_0) {
      push({kZero}, left);
    } else if (opcode == JVM_OPC_iconst_m1 ||
               (is_within(opcode, JVM_OPC_bipush, JVM_OPC_sipush) && number_at(at + 1, 1) < 0) ||
               (is_within(opcode, JVM_OPC_ldc, JVM_OPC_ldc2_w) &&
                pool_.is_negative_number(opcode == JVM_OPC_ldc ? code_.at(at + 1) : index_at(at + 1)))) {
      push({kNegative}, left);
    } else if (is_within(opcode, JVM_OPC_iload, JVM_OPC_aload_3)) {
      push(frame_.locals[local(JVM_OPC_iload_0)], left);
    } else if (is_within(opcode, JVM_OPC_istore, JVM_OPC_astore_3)) {
      const Origins& value = frame_.locals[local(JVM_OPC_istore_0)] = pop(taken);
      stored_.locals[local(JVM_OPC_istore_0)].insert(value.begin(), value.end());
    } else if (opcode == JVM_OPC_iinc) {
      observe(std::exchange(frame_.locals[local(JVM_OPC_MAX)], {}));
    } else if (opcode == JVM_OPC_pop || opcode == JVM_OPC_pop2 || opcode == JVM_OPC_i2l || opcode == JVM_OPC_l2i) {
      push(pop(taken), left);
    } else if (opcode == JVM_OPC_i2b || opcode == JVM_OPC_i2s || opcode == JVM_OPC_iand || opcode == JVM_OPC_land) {
      const Origins value = pop(taken);
      observe(value);
      push(value, left);
    } else if (is_within(opcode, JVM_OPC_iaload, JVM_OPC_saload)) {
      observe(pop(taken));
      push(opcode <= JVM_OPC_laload || opcode >= JVM_OPC_baload ? Origins{kEscaped} : Origins(), left);
    } else if (is_within(opcode, JVM_OPC_iastore, JVM_OPC_sastore)) {
      escape(pop(taken - 2), kEscaped);
      observe(pop(2));
    } else if (is_within(opcode, JVM_OPC_dup, JVM_OPC_swap)) {
      shuffle(opcode);
    } else if (is_within(opcode, JVM_OPC_ifeq, JVM_OPC_ifle)) {
      compare(pop(1), {kZero}, opcode);
    } else if (opcode == JVM_OPC_lcmp || is_within(opcode, JVM_OPC_if_icmpeq, JVM_OPC_if_icmple)) {
      const Origins right = pop(taken / 2);
      compare(pop(taken / 2), right, opcode == JVM_OPC_lcmp ? code_.at(at + 1) : opcode);
      push({}, left);
    } else if (opcode == JVM_OPC_tableswitch || opcode == JVM_OPC_lookupswitch) {
      const Origins value = pop(taken);
      observe(value);
      flow_.switched_on.insert(value.begin(), value.end());
    } else if (opcode == JVM_OPC_ireturn || opcode == JVM_OPC_lreturn) {
      give_back(pop(taken));
    } else if (is_within(opcode, JVM_OPC_getstatic, JVM_OPC_putfield)) {
      access_field(opcode, pool_.reference(index_at(at + 1)));
    } else if (is_within(opcode, JVM_OPC_invokevirtual, JVM_OPC_invokedynamic)) {
      invoke(opcode, pool_.reference(index_at(at + 1)));
    } else {
      observe(pop(opcode == JVM_OPC_multianewarray ? code_.at(at + 3) : taken));
      push({}, left);
    }

    if (is_within(opcode, JVM_OPC_ifeq, JVM_OPC_jsr) || opcode >= JVM_OPC_ifnull) {
      jump(at + number_at(at + 1, opcode >= JVM_OPC_goto_w ? 4 : 2), frame_);
    } else if (opcode == JVM_OPC_tableswitch || opcode == JVM_OPC_lookupswitch) {
      branch_by_table(at);
    }
    return !is_within(opcode, JVM_OPC_goto, JVM_OPC_return) && opcode != JVM_OPC_athrow && opcode < JVM_OPC_goto_w;
  }

  ValueFlow& flow_;
  const ClassMember& method_;
  const ClassMember& self_;
  const ConstantPool& pool_;
  const int depth_;
  const std::vector<std::uint8_t> code_;
  std::vector<bool> is_visited_;
  bool is_running_;  // A thread is in it.
  bool is_called_by_jdk_;
  std::map<std::pair<std::size_t, std::ptrdiff_t>, int> words_in_frames_;
  std::map<std::size_t, Frame> frames_;  // At the targets of jumps, or everywhere if it is running.
  std::set<std::size_t> pending_;
  Frame frame_;
  Frame stored_;  // All that each local variable has held.
  std::set<int> returned_;
};

const std::set<int>& ValueFlow::analyse(const ClassMember& method, int depth) {
  const auto [known, is_new] = returned_parameters_.try_emplace(&method);
  if (is_new && method.method != nullptr) {
    const auto [pool, is_first] = pools_.try_emplace(method.owner, method.owner->type);
    for (const ConstantPool::Reference& field :
         is_first ? pool->second.fields_with_handles() : std::vector<ConstantPool::Reference>()) {
      observed.insert({classes_.resolve(field, *method.owner)});
    }
    known->second = Interpreter(*this, method, pool->second, depth).run();
  }
  return known->second;
}

// All copies to and from a member are in the classes that mention it.
void ValueFlow::analyse_users(const ClassMember& member) {
  if (reached_.insert(&member).second) {
    for (const LoadedClass* user : classes_.mentioning(member)) {
      for (const ClassMember& method : user->members) {
        analyse(method, 0);
      }
    }
  }
}

std::set<Location> ValueFlow::spread_from(Location start) {
  std::set<Location> found{start};
  for (std::vector<Location> pending{start}; !pending.empty();) {
    const Location location = pending.back();
    pending.pop_back();
    analyse_users(*location.member);
    for (const Location& next : copies_[location]) {
      if (found.insert(next).second && next.member != nullptr) {
        pending.push_back(next);
      }
    }
  }
  return found;
}

bool ValueFlow::can_get_escaped(Location end, const std::function<bool(const Location&)>& is_barred) {
  std::set<Location> found{end};
  for (std::vector<Location> pending{end}; !pending.empty() && !found.contains(kEscaped);) {
    const Location location = pending.back();
    pending.pop_back();
    analyse_users(*location.member);
    for (const Location& source : sources_[location]) {
      if (found.insert(source).second && source.member != nullptr && !is_barred(source)) {
        pending.push_back(source);
      }
    }
  }
  return found.contains(kEscaped);
}

}  // namespace cheri_jni::agent
