// What the passes never emit, written by hand. Each test shows that one change turns accepted code into rejected code.
#include "compiler/verifier/verifier.h"

#include <gmock/gmock.h>
#include <llvm/AsmParser/Parser.h>
#include <llvm/Support/SourceMgr.h>

#include "compiler/ir/error.h"
#include "compiler/ir/program.h"

namespace cheri_jni::compiler {
namespace {

constexpr const char* kPrelude = R"(
  @variable = global [16 x i8] zeroinitializer
  @fixed = constant [16 x i8] zeroinitializer
  @callees = constant [1 x ptr] [ptr @harmless]
  declare {i64, ptr addrspace(1), i64, i64, i64, i64} @cheri.decode(ptr)
  declare ptr addrspace(1) @cheri.global(ptr)
  declare ptr @cheri.function_at(ptr, i64)
  declare i64 @cheri.host_call(i64, i64, i64, i64, i64, i64)
  declare i64 @cheri.read_scratch(i64)
  declare ptr @cheri.allocate(i64)
  declare void @cheri.trap(i32, i64, i64, i64)
  declare void @outside()
  define void @allocates_and_traps(i1 %rare) {
    br i1 %rare, label %trap, label %return
  trap:
    call ptr @cheri.allocate(i64 8)
    call void @cheri.trap(i32 7, i64 0, i64 0, i64 0)
    unreachable
  return:
    ret void
  }
  define void @harmless() { ret void }
  define void @frees() {
    call i64 @cheri.host_call(i64 4, i64 0, i64 0, i64 0, i64 0, i64 0)
    ret void
  }
  define void @tested(ptr %pointer, i64 %x, i1 %choice) {
  entry:
    %slot = call {i64, ptr addrspace(1), i64, i64, i64, i64} @cheri.decode(ptr %pointer)
    %base = extractvalue {i64, ptr addrspace(1), i64, i64, i64, i64} %slot, 1
    %length = extractvalue {i64, ptr addrspace(1), i64, i64, i64, i64} %slot, 2
    %address = getelementptr i8, ptr addrspace(1) %base, i64 %x
)";

// Empty if the body is accepted.
std::string verdict_on(const std::string& body, const char* layout = kDataLayout) {
  LLVMContext context;
  SMDiagnostic problem;
  const std::unique_ptr<Module> module =
      parseAssemblyString(kPrelude + body + "\n br label %out\n out:\n ret void\n}", problem, context);
  if (module == nullptr) {
    return "unparsed: " + problem.getMessage().str();
  }
  module->setDataLayout(layout);
  try {
    verify(*module);
    return "";
  } catch (const CompileError& error) {
    return error.what();
  }
}

void expect_change_rejected(std::string body, const std::string& before, const std::string& after,
                            const char* objection) {
  EXPECT_EQ(verdict_on(body), "") << body;
  body.replace(body.find(before), before.size(), after);
  EXPECT_THAT(verdict_on(body), testing::HasSubstr(objection)) << body;
}

constexpr const char* kCheckedLoad = R"(
    %passes = icmp ult i64 %x, %length
    br i1 %passes, label %checked, label %out
  checked:
    call void @harmless()
    load volatile i8, ptr addrspace(1) %address, align 1
)";

TEST(Verifier, CheckMustBeTheOnlyWayIn) {
  expect_change_rejected(kCheckedLoad, "label %out", "label %checked", "no check covers");
}

TEST(Verifier, SignedComparisonDoesNotBoundTheStart) {
  expect_change_rejected(kCheckedLoad, "ult", "slt", "no check covers");
}

TEST(Verifier, SandboxPointerIsNoAddress) {
  expect_change_rejected(kCheckedLoad, "ptr addrspace(1) %address", "ptr %pointer", "unknown memory");
}

TEST(Verifier, SlotsChangeAtHostCallsAndAcquires) {
  for (const char* change : {"call void @frees()", "fence acquire"}) {
    expect_change_rejected(kCheckedLoad, "call void @harmless()", change, "may have changed");
  }
}

// Once the program narrows, the callee tells the host of its locals at every return.
TEST(Verifier, SlotsChangeWhenLocalsAreReported) {
  expect_change_rejected(R"(
      %passes = icmp ult i64 %x, %length
      br i1 %passes, label %checked, label %out
    checked:
      call void @allocates_and_traps(i1 false)
      load volatile i8, ptr addrspace(1) %address, align 1
      call i64 @cheri.host_call(i64 13, i64 0, i64 0, i64 0, i64 0, i64 0))",
                         "i64 13", "i64 11", "may have changed");
}

TEST(Verifier, DataLayoutIsFixed) {
  EXPECT_THAT(verdict_on(kCheckedLoad, "e-p1:64:64:64:8"), testing::HasSubstr("another data layout"));
}

TEST(Verifier, Types) {
  expect_change_rejected("bitcast i64 %x to double", "double", "x86_mmx", "a forbidden type");
  expect_change_rejected("select i1 %choice, <2 x i8> zeroinitializer, <2 x i8> zeroinitializer",
                         "<2 x i8> zeroinitializer, <2 x i8>", "<vscale x 2 x i8> zeroinitializer, <vscale x 2 x i8>",
                         "a forbidden type");
  expect_change_rejected(R"(
      %global = call ptr addrspace(1) @cheri.global(ptr @variable)
      atomicrmw fadd ptr addrspace(1) %global, <2 x float> zeroinitializer monotonic, align 16)",
                         "2 x", "4 x", "an atomic that is too wide");
}

// Rows of `x` bytes, of which the loops read columns 0 to 3 of rows 0 to 9.
TEST(Verifier, NestedLoops) {
  const std::string body = R"(
      %small = icmp ult i64 %x, 2147483648
      br i1 %small, label %probe, label %out
    probe:
      %starts = icmp ult i64 0, %length
      br i1 %starts, label %probe_end, label %out
    probe_end:
      %last_row = mul i64 9, %x
      %highest = add i64 %last_row, 3
      %ends = icmp ult i64 %highest, %length
      br i1 %ends, label %probed, label %out
    probed:
      br label %rows
    rows:
      %row = phi i64 [0, %probed], [%next_row, %row_end]
      %skipped = mul i64 %row, %x
      br label %columns
    columns:
      %column = phi i64 [0, %rows], [%next_column, %columns]
      %offset = add i64 %skipped, %column
      %element = getelementptr i8, ptr addrspace(1) %base, i64 %offset
      load volatile i8, ptr addrspace(1) %element, align 1
      %next_column = add i64 %column, 1
      %more_columns = icmp ne i64 %column, 3
      br i1 %more_columns, label %columns, label %row_end, !llvm.loop !{i32 0, !{!"llvm.loop.unroll.count", i32 2}}
    row_end:
      %next_row = add i64 %row, 1
      %more_rows = icmp ne i64 %row, 9
      br i1 %more_rows, label %rows, label %done
    done:)";
  expect_change_rejected(body, "2147483648", "2147483649", "no check covers");
  expect_change_rejected(body, "ult i64 0", "ult i64 1", "no check covers");
  expect_change_rejected(body, "%last_row, 3", "%last_row, 2", "no check covers");
  expect_change_rejected(body, "%row, 9", "%row, 10", "no check covers");
  expect_change_rejected(body, "add i64 %skipped", "sub i64 %skipped", "no check covers");
  expect_change_rejected(body, "unroll.count", "mustprogress", "metadata");
  expect_change_rejected(body, "i32 2}", "i32 1000}", "metadata");
  expect_change_rejected(body, "i32 2}", R"(!"x"})", "metadata");
}

TEST(Verifier, SlotsChangeLaterInALoop) {
  expect_change_rejected(R"(
      %passes = icmp ult i64 %x, %length
      br i1 %passes, label %checked, label %out
    checked:
      br label %loop
    loop:
      load volatile i8, ptr addrspace(1) %address, align 1
      call void @harmless()
      br i1 %choice, label %loop, label %done
    done:)",
                         "@harmless", "@frees", "may have changed");
}

// With x = 2^63 - 1, the first comparison passes, and so does a second that is of x + 1000.
TEST(Verifier, SignedComparisonsMustBeOfOneValue) {
  expect_change_rejected(R"(
      %starts = icmp sge i64 %x, 0
      br i1 %starts, label %started, label %out
    started:
      %further = add i64 %x, 0
      %room = sub i64 %length, %further
      %ends = icmp sge i64 %room, 1
      br i1 %ends, label %checked, label %out
    checked:
      load volatile i8, ptr addrspace(1) %address, align 1)",
                         "add i64 %x, 0", "add i64 %x, 1000", "no check covers");
}

TEST(Verifier, LoadsTrustNothing) {
  expect_change_rejected(kCheckedLoad, "volatile", "", "a load that trusts memory");
  expect_change_rejected(kCheckedLoad, "align 1", "align 16", "a load that trusts memory");
  expect_change_rejected(kCheckedLoad, "volatile i8", "volatile i1", "a load that trusts memory");
  expect_change_rejected(kCheckedLoad, "align 1", "align 1, !range !{i8 0, i8 2}", "metadata");
}

TEST(Verifier, KnownObjects) {
  const std::string body = R"(
    %global = call ptr addrspace(1) @cheri.global(ptr @variable)
    %index = and i64 %x, 12
    %element = getelementptr i8, ptr addrspace(1) %global, i64 %index
    store i32 0, ptr addrspace(1) %element, align 1)";
  expect_change_rejected(body, "12", "13", "no check covers");
  expect_change_rejected(body, "@variable", "@fixed", "a write to a constant");
  expect_change_rejected(body, "@variable", "%pointer", "not a global");
  expect_change_rejected(body, "store i32 0", "store i32 undef", "undefined");
  expect_change_rejected(body, "getelementptr i8", "getelementptr i16", "unknown memory");
}

TEST(Verifier, RealAddressesStayHidden) {
  expect_change_rejected("ptrtoint ptr %pointer to i64", "ptr %pointer", "ptr addrspace(1) %base", "a real address");
  expect_change_rejected("ptrtoint ptr @variable to i64", "@variable", "@harmless", "a code address");
  expect_change_rejected("call i64 @cheri.read_scratch(i64 3)", "3", "4", "scratch word");
}

TEST(Verifier, Calls) {
  const std::string direct = "call void @harmless()";
  expect_change_rejected(direct, "@harmless", "%pointer", "an unchecked call");
  expect_change_rejected(direct, "()", "(i64 1)", "an unchecked call");
  expect_change_rejected(direct, "@harmless", R"(asm "", "")", "an unchecked call");
  expect_change_rejected(direct, "@harmless", "@outside", "outside the sandbox");
  expect_change_rejected(direct, "@harmless", "@llvm.debugtrap", "outside the sandbox");
  expect_change_rejected(direct, "()", "() noreturn", "has attributes");
  const std::string indirect = "%callee = call ptr @cheri.function_at(ptr @callees, i64 0)\n call void %callee()";
  expect_change_rejected(indirect, "i64 0", "i64 1", "an unchecked call");
  expect_change_rejected(indirect, "call void", "call i64", "an unchecked call");
  expect_change_rejected(indirect, "call void %callee()", "ptrtoint ptr %callee to i64", "a code address");
}

TEST(Verifier, UndefinedResults) {
  expect_change_rejected("add i64 %x, 1", "add", "add nsw", "may be undefined");
  expect_change_rejected("shl i64 %x, 63", "63", "%x", "may be too large");
  expect_change_rejected("extractelement <2 x i8> zeroinitializer, i64 1", "i64 1", "i64 %x", "may be too large");
  expect_change_rejected("call i64 @llvm.ctlz.i64(i64 %x, i1 false)", "false", "true", "may be undefined");
  expect_change_rejected("%odd = or i64 %x, 1\n call i64 @llvm.ctlz.i64(i64 %odd, i1 true)", "%x, 1", "%x, 0",
                         "may be undefined");
  expect_change_rejected("bitcast double 1.0 to i64", "bitcast", "fptosi", "not allowed");
  expect_change_rejected("fence release", "fence release", "alloca i8", "not allowed");
  expect_change_rejected("br label %next\n next:", "br label %next", "unreachable", "unreachable");
}

TEST(Verifier, Divisions) {
  const std::string body = R"(
      %passes = icmp ne i64 %x, 0
      br i1 %passes, label %checked, label %out
    checked:
      udiv i64 %length, %x)";
  expect_change_rejected(body, "%x, 0", "%x, 1", "an unchecked division");
  expect_change_rejected(body, "udiv", "sdiv", "an unchecked division");
}

}  // namespace
}  // namespace cheri_jni::compiler
