// Every local that is in memory lives on the data stack, so the native stack holds only return addresses and spills.
//
// The thread table's slots from `local_top` up always have zero lengths. A function raises `local_top` before it fills
// a slot and clears its slots before it lowers it, so the host can clean up wherever it stops the code.
#include "compiler/emit/emit.h"
#include "compiler/emit/thread_block.h"
#include "compiler/ir/editing.h"
#include "compiler/ir/primitives.h"
#include "libcheri-jni/abi/operations.h"

namespace cheri_jni::compiler {
namespace {

constexpr std::uint64_t kLocalAlignment = 16;
constexpr std::size_t kDataTop = offsetof(abi::ThreadBlock, data_stack_top);
constexpr std::size_t kLocalTop = offsetof(abi::ThreadBlock, local_top);

// A local's generation is any lap of the first 64 steps. From one to the next, that moves on by two steps and a lap.
constexpr std::uint64_t kGenerationMask = 64 * abi::kLaps - 1;
constexpr std::uint64_t kGenerationStride = 2 * abi::kLaps + 1;
static_assert(std::uint64_t{abi::kLaps} << abi::kPointers.lap_shift == std::uint64_t{1} << abi::kStepShift);

class Frame {
 public:
  Frame(Function& function, bool reports_locals) : function_(function), reports_locals_(reports_locals) {
    for (CallInst* site : all_of_kind<CallInst>(function)) {
      sites_[primitive_of(site)].push_back(site);
    }
  }

  void expand() {
    const bool grows = !sites_[Primitive::kAllocate].empty() || !sites_[Primitive::kRelease].empty();
    slot_count_ = sites_[Primitive::kPublish].size();
    has_slots_ = grows || slot_count_ > 0;
    for (CallInst* site : sites_[Primitive::kMark]) {
      replace(site, ThreadBuilder(site).read_field(kLocalTop));
    }
    if (!grows && sites_[Primitive::kLocal].empty()) {
      return;
    }
    enter();
    for (ReturnInst* end : all_of_kind<ReturnInst>(function_)) {
      ThreadBuilder builder(end);
      if (grows) {
        release(builder, builder.getInt64(0));
      }
      leave(builder);
    }
    expand_fixed_locals();
    for (CallInst* site : sites_[Primitive::kAllocate]) {
      ThreadBuilder builder(site);
      replace(site, allocate(builder, site->getArgOperand(0)));
    }
    for (CallInst* site : sites_[Primitive::kRelease]) {
      ThreadBuilder builder(site);
      release(builder, site->getArgOperand(0));
      report_ended_locals(builder);
      site->eraseFromParent();
    }
  }

 private:
  static std::uint64_t size_of(const Value* local) {
    return cast<ConstantInt>(cast<CallInst>(local)->getArgOperand(0))->getZExtValue();
  }

  // Returns the new top. The old one is never below the limit, so their difference is the room left.
  static Value* push_bytes(ThreadBuilder& builder, Value* top, Value* size) {
    Value* limit = builder.constant_field(builder.getInt64Ty(), offsetof(abi::ThreadBlock, data_stack_limit));
    trap_unless(builder, builder.CreateICmpULE(size, builder.CreateSub(top, limit)), abi::Trap::kStackOverflow);
    Value* lower = builder.CreateSub(top, size);
    builder.write_field(kDataTop, lower);
    return lower;
  }

  // Returns the first slot's index.
  static Value* push_slots(ThreadBuilder& builder, std::uint64_t count) {
    Value* first = builder.read_field(kLocalTop);
    Value* top = builder.CreateAdd(first, builder.getInt64(count));
    trap_unless(builder, builder.CreateICmpULE(top, builder.getInt64(abi::kFirstLoanSlot)), abi::Trap::kStackOverflow);
    builder.write_field(kLocalTop, top);
    return first;
  }

  static Value* slot_at(ThreadBuilder& builder, Value* index) {
    return builder.CreatePtrAdd(
        builder.constant_field(builder.address_type(), offsetof(abi::ThreadBlock, thread_table)),
        builder.CreateMul(index, builder.getInt64(sizeof(abi::Slot))));
  }

  static void write_lengths(ThreadBuilder& builder, Value* slot, Value* size) {
    Value* lengths = builder.CreateVectorSplat(abi::kPermissionCount, builder.CreateTrunc(size, builder.getInt32Ty()));
    builder.CreateAlignedStore(lengths, builder.offset(slot, offsetof(abi::Slot, length)), Align(),
                               /*isVolatile=*/true);
  }

  static Value* publish(ThreadBuilder& builder, Value* index, Value* address, Value* size) {
    constexpr abi::PointerFormat kFormat = abi::kPointers;
    Value* number = builder.CreateMul(call(builder, Primitive::kFreshNumber), builder.getInt64(kGenerationStride));
    Value* generation = builder.CreateShl(builder.CreateAnd(number, kGenerationMask), kFormat.lap_shift);
    Value* pointer = builder.CreateAdd(builder.CreateOr(builder.CreateShl(index, kFormat.slot_shift), generation),
                                       builder.getInt64(kFormat.make_pointer(kFormat.slots_per_table(), 0)));
    Value* slot = slot_at(builder, index);
    builder.CreateStore(pointer, builder.offset(slot, offsetof(abi::Slot, start)), /*isVolatile=*/true);
    builder.CreateStore(address, builder.offset(slot, offsetof(abi::Slot, base)), /*isVolatile=*/true);
    write_lengths(builder, slot, size);
    return builder.CreateIntToPtr(pointer, builder.getPtrTy());
  }

  void enter() {
    std::uint64_t size = 0;
    for (const CallInst* local : sites_[Primitive::kLocal]) {
      size += alignTo(size_of(local), kLocalAlignment);
    }
    ThreadBuilder builder(&function_.getEntryBlock().front());
    size_ = builder.getInt64(size);
    bottom_ = push_bytes(builder, builder.read_field(kDataTop), size_);
    if (has_slots_) {
      first_slot_ = push_slots(builder, slot_count_);
    }
  }

  void expand_fixed_locals() {
    for (const auto [position, site] : enumerate(sites_[Primitive::kPublish])) {
      ThreadBuilder builder(site);
      Value* local = site->getArgOperand(0);
      replace(site, publish(builder, builder.CreateAdd(first_slot_, builder.getInt64(position)), local,
                            builder.getInt64(size_of(local))));
    }
    std::uint64_t offset = 0;
    for (CallInst* local : sites_[Primitive::kLocal]) {
      ThreadBuilder builder(local);
      Value* address = builder.offset(builder.CreateIntToPtr(bottom_, builder.address_type()), offset);
      offset += alignTo(size_of(local), kLocalAlignment);
      // Other sandboxes have used this stack.
      builder.fill_bytes(address, builder.getInt8(0), local->getArgOperand(0));
      replace(local, address);
    }
  }

  static Value* allocate(ThreadBuilder& builder, Value* size) {
    trap_unless(builder, builder.CreateICmpULE(size, builder.getInt64(abi::kMaximumObjectSize)),
                abi::Trap::kStackOverflow);
    Value* rounded =
        builder.CreateAnd(builder.CreateAdd(size, builder.getInt64(kLocalAlignment - 1)), -kLocalAlignment);
    Value* address =
        builder.CreateIntToPtr(push_bytes(builder, builder.read_field(kDataTop), rounded), builder.address_type());
    builder.fill_bytes(address, builder.getInt8(0), size);
    return publish(builder, push_slots(builder, 1), address, size);
  }

  // `mark` may come from the sandbox's memory, so it is only a count of slots to keep, and is confined to this call's
  // own. The last slot kept says where the data stack's top was.
  void release(ThreadBuilder& builder, Value* mark) const {
    Value* floor = builder.CreateAdd(first_slot_, builder.getInt64(slot_count_));
    Value* top = builder.read_field(kLocalTop);
    Value* kept = builder.CreateBinaryIntrinsic(Intrinsic::umax, mark, floor);
    Instruction* next = &*builder.GetInsertPoint();
    Instruction* some = SplitBlockAndInsertIfThen(builder.CreateICmpULT(kept, top), next, false);

    builder.SetInsertPoint(some);
    const auto [body, position] = SplitBlockAndInsertSimpleForLoop(builder.CreateSub(top, kept), some);
    builder.SetInsertPoint(body);
    write_lengths(builder, slot_at(builder, builder.CreateAdd(kept, position)), builder.getInt64(0));
    builder.SetInsertPoint(some);
    builder.write_field(kLocalTop, kept);
    builder.write_field(kDataTop, bottom_);

    builder.SetInsertPoint(SplitBlockAndInsertIfThen(builder.CreateICmpNE(kept, floor), some, false));
    Value* last = slot_at(builder, builder.CreateSub(kept, builder.getInt64(1)));
    builder.write_field(kDataTop,
                        builder.CreateLoad(builder.getInt64Ty(), builder.offset(last, offsetof(abi::Slot, base))));
    builder.SetInsertPoint(next);
  }

  void leave(ThreadBuilder& builder) const {
    if (has_slots_) {
      Value* slots = slot_at(builder, first_slot_);
      for (std::uint64_t position = 0; position < slot_count_; ++position) {
        write_lengths(builder, builder.offset(slots, position * sizeof(abi::Slot)), builder.getInt64(0));
      }
      builder.write_field(kLocalTop, first_slot_);
    }
    builder.write_field(kDataTop, builder.CreateAdd(bottom_, size_));
    report_ended_locals(builder);
  }

  void report_ended_locals(ThreadBuilder& builder) const {
    if (reports_locals_ && has_slots_) {
      call_host(builder, CHERI_JNI_LOCALS_ENDED);
    }
  }

  Function& function_;
  bool reports_locals_;
  std::map<Primitive, std::vector<CallInst*>> sites_;
  std::uint64_t slot_count_ = 0;
  bool has_slots_ = false;
  Value* size_ = nullptr;
  Value* bottom_ = nullptr;
  Value* first_slot_ = nullptr;
};

// A function that calls none of the sandbox's own stays within the red zone that its caller's check left.
void check_native_stack(Function& function) {
  if (none_of(all_of_kind<CallInst>(function), [](const CallInst* site) {
        return site->getCalledFunction() == nullptr || !site->getCalledFunction()->isDeclaration();
      })) {
    return;
  }
  ThreadBuilder builder(&function.getEntryBlock().front());
  LLVMContext& context = function.getContext();
  Value* name = MetadataAsValue::get(context, MDNode::get(context, MDString::get(context, "rsp")));
  Value* stack = builder.CreateIntrinsic(Intrinsic::read_register, {builder.getInt64Ty()}, {name});
  Value* limit = builder.constant_field(builder.getInt64Ty(), offsetof(abi::ThreadBlock, stack_limit));
  trap_unless(builder, builder.CreateICmpUGE(stack, limit), abi::Trap::kStackOverflow);
}

}  // namespace

void expand_frame(Function& function, bool reports_locals) {
  check_native_stack(function);
  Frame(function, reports_locals).expand();
}

}  // namespace cheri_jni::compiler
