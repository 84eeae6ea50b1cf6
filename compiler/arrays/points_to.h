// Where pointers may point during one call of a function: an inclusion-based analysis of it and its callees, which
// tells the fields of a structure apart but not the order of statements. It is for honest programs only.
#pragma once

#include "compiler/ir/llvm.h"

namespace cheri_jni::compiler {

// An object is named by the value that makes it: a local, an allocation or a function. All other memory, which is what
// the function did not make itself, is one object.
class PointsTo {
 public:
  // For calls that the user of the analysis understands. They keep none of their arguments.
  struct KnownCall {
    bool gives_new_object = false;
    const Value* filled = nullptr;     // Points to memory in which the call may store any address.
    const Value* published = nullptr;  // Points to memory whose contents other code will see.
  };
  using KnownCalls = DenseMap<const CallInst*, KnownCall>;

  // If the work grows too large, every object escapes.
  PointsTo(Function& root, KnownCalls known_calls);

  [[nodiscard]] bool may_point_to(const Value* pointer, const Value* object) const;

  // Whether code that was not analysed may come by the object's address.
  [[nodiscard]] bool escapes(const Value* object) const { return is_too_costly() || escaped_.contains(object); }

  // What a call of something other than an intrinsic or a primitive may run.
  struct Callees {
    SmallSetVector<Function*, 2> analysed;
    bool has_others = false;
  };
  [[nodiscard]] Callees callees_of(const CallInst& site) const { return callees_.lookup(&site); }

 private:
  struct Offset {
    std::int64_t least = 0;
    bool is_exact = false;
  };
  using Targets = SmallDenseMap<const Value*, Offset, 2>;
  using Range = std::pair<std::int64_t, std::int64_t>;

  [[nodiscard]] bool is_too_costly() const;
  [[nodiscard]] bool have_all_new_objects_escaped() const;
  [[nodiscard]] Targets targets_of(const Value* value) const;
  [[nodiscard]] Targets targets_of_element(const GetElementPtrInst& element) const;
  [[nodiscard]] Targets load(const Value* pointer, std::optional<std::uint64_t> size) const;
  void store(const Value* pointer, std::optional<std::uint64_t> size, const Targets& value);
  bool join(Targets& to, const Targets& more) const;
  void add(const Value* value, const Targets& more);
  void escape(const Targets& targets);

  void visit(Instruction& instruction);
  void visit_store(StoreInst& assignment);
  void visit_call(CallInst& site);
  void visit_known(CallInst& site, const KnownCall& known);
  void visit_primitive(CallInst& site);
  void visit_unknown(Instruction& instruction);
  void combine_operands(Instruction& instruction, bool keeps_offsets);
  void resolve_unexplained_numbers();
  bool can_analyse(Function& function);

  Function& root_;
  const KnownCalls known_calls_;
  SetVector<Function*> functions_;
  std::size_t instructions_ = 0;
  mutable std::size_t steps_ = 0;  // Roughly, how many targets have been looked at.
  DenseMap<const Value*, Targets> values_;
  DenseMap<const Function*, Targets> results_;
  DenseMap<const Value*, std::map<Range, Targets>> contents_;
  DenseMap<const CallInst*, Callees> callees_;
  SetVector<const Value*> escaped_;
  bool has_changed_ = false;
};

}  // namespace cheri_jni::compiler
