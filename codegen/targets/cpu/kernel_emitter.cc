#include "codegen/targets/cpu/kernel_emitter.h"

#include <algorithm>
#include <vector>

#include "codegen/llvm/elementwise.h"
#include "codegen/llvm/math/rounded_math.h"
#include "codegen/targets/cpu/error_checks.h"
#include "codegen/targets/cpu/exact_sum.h"
#include "codegen/targets/cpu/loop_calls.h"
#include "codegen/targets/cpu/schedule.h"
#include "codegen/targets/cpu/short_sum.h"
#include "codegen/targets/cpu/tiles.h"
#include "llvm/Analysis/VectorUtils.h"
#include "runtime/kernels/inner_loops.h"
#include "runtime/tuning.h"

namespace stillframe::codegen::cpu {
namespace {

using ir::InnerStride;
using ir::Kernel;
using llvm::Value;
using Pointers = std::vector<Value*>;  // One for each of the kernel's arrays.

// As in NumPy, a sum takes at most this many terms in sequence before it goes on pairwise.
constexpr int kSequentialTerms = 16;
constexpr int kPairwiseLevels = 56;

// The elements of one row that a vector covers.
struct Span {
  Value* first;
  Value* count = nullptr;  // At least 1, and null if the vector is full.
  Value* mask = nullptr;
};

class KernelEmitter {
 public:
  KernelEmitter(llvm::Module& module, VectorUnit unit, const Kernel& kernel)
      : emit_(module, unit),
        kernel_(kernel),
        lanes_(ChooseLanes(kernel, unit)),
        dtype_(kernel.arrays[0].dtype),
        masked_steps_(kernel.MaskedSteps()),
        is_uniform_(kernel.UniformSteps()),
        is_buffered_(kernel.steps.size()) {}

  llvm::Function* Emit(bool is_checked) {
    llvm::Function* function = emit_.BeginFunction(
        "kernel", emit_.getInt32Ty(), {emit_.getPtrTy(), emit_.getInt64Ty(), emit_.getPtrTy()});
    streams_ = emit_.CreateIsNotNull(function->getArg(1));
    function->addFnAttr(llvm::Attribute::StrictFP);
    emit_.setIsFPConstrained(true);
    emit_.setDefaultConstrainedRounding(llvm::RoundingMode::NearestTiesToEven);
    emit_.software_errors = Variable(emit_.getInt32(0));
    report_ = function->getArg(2);
    checks_.emplace(emit_, kernel_, is_checked, report_);
    // A checked kernel looks at the flags after each step, so it calls a loop for each vector.
    if (!is_checked && kernel_.row_length == 0) tiles_ = PlanTiles(kernel_);
    calls_.emplace(emit_, kernel_, std::max<int64_t>(tuning::kTileLength, lanes_));
    const Pointers pointers = ReadArguments(function->getArg(0));
    const int inner_reduced = kernel_.InnerReducedLoops();
    if (const std::optional<Blocking> blocking = ChooseBlocking(kernel_, emit_.unit())) {
      Nest(0, blocking->first_reduced - (blocking->rows > 1 ? 1 : 0), pointers,
           [&](const Pointers& at) { AccumulateInBlocks(at, *blocking); });
    } else if (inner_reduced == 0) {
      Nest(0, kernel_.rank - 1, pointers, [this](const Pointers& row) { MapRow(row); });
    } else {
      Nest(0, kernel_.rank - inner_reduced, pointers, [this](const Pointers& at) { Reduce(at); });
    }
    emit_.CreateRet(checks_->Errors());
    return function;
  }

 private:
  llvm::AllocaInst* Variable(Value* start) { return emit_.Variable(start); }
  Value* Read(llvm::AllocaInst* variable) { return emit_.Read(variable); }
  Value* Int(int64_t number) { return emit_.getInt64(number); }
  Value* Smaller(Value* a, Value* b) {
    return emit_.CreateBinaryIntrinsic(llvm::Intrinsic::smin, a, b);
  }

  Pointers ReadArguments(Value* arguments) {
    int64_t slot = 0;
    const auto next = [&] { return emit_.SlotAt(arguments, slot++); };
    const auto integers = [&] {
      std::vector<Value*> values(kernel_.rank);
      for (Value*& value : values) value = emit_.LoadScalar(DType::kInt64, next());
      return values;
    };
    extents_ = integers();
    Pointers pointers;
    for (const Kernel::Array& array : kernel_.arrays) {
      pointers.push_back(emit_.CreateLoad(emit_.getPtrTy(), next()));
      strides_.push_back(integers());
      if (array.inner == InnerStride::kUnit) strides_.back().back() = Int(SizeOf(array.dtype));
      if (array.inner == InnerStride::kReversed) strides_.back().back() = Int(-SizeOf(array.dtype));
    }
    for (const DType dtype : kernel_.scalars) {
      scalars_.push_back(emit_.Splat(emit_.LoadScalar(dtype, next()), lanes_));
    }
    return pointers;
  }

  // Emits the loops [loop, end) around `body`.
  void Nest(int loop, int end, const Pointers& pointers,
            llvm::function_ref<void(const Pointers&)> body) {
    if (loop == end) return body(pointers);
    emit_.For(Int(0), extents_[loop], 1, [&](Value* index) {
      outer_indices_.push_back(index);
      Nest(loop + 1, end, Moved(pointers, loop, index), body);
      outer_indices_.pop_back();
    });
  }

  Pointers Moved(Pointers pointers, int loop, Value* index) {
    for (size_t array = 0; array < pointers.size(); ++array) {
      if (!ir::Contains(kernel_.arrays[array].still_loops, loop))
        pointers[array] =
            emit_.CreatePtrAdd(pointers[array], emit_.CreateMul(index, strides_[array][loop]));
    }
    return pointers;
  }

  Span PartialSpan(Value* first, Value* end) {
    if (lanes_ == 1) return {first};
    Value* count = Smaller(emit_.CreateSub(end, first), Int(lanes_));
    // The lane numbers are no wider than the data, so that the mask fits in one register.
    llvm::Type* narrow = emit_.getIntNTy(std::clamp(emit_.unit().bits / lanes_, 8, 32));
    Value* numbers = emit_.CreateStepVector(llvm::FixedVectorType::get(narrow, lanes_));
    return {first, count,
            emit_.CreateICmpSLT(numbers, emit_.Splat(emit_.CreateTrunc(count, narrow), lanes_))};
  }

  Value* Address(const Pointers& row, size_t array, const Span& span, int lane = 0) {
    Value* stride = strides_[array].back();
    Value* address = emit_.CreatePtrAdd(row[array], emit_.CreateMul(span.first, stride));
    if (lane == 0) return address;
    Value* inside = Int(lane);
    if (span.count != nullptr) {
      inside = emit_.CreateSelect(emit_.CreateICmpSLT(inside, span.count), inside, Int(0));
    }
    return emit_.CreatePtrAdd(address, emit_.CreateMul(inside, stride));
  }

  static int PartCount(DType dtype) { return IsComplex(dtype) ? 2 : 1; }

  llvm::Type* VectorInMemory(DType dtype) {
    return llvm::FixedVectorType::get(emit_.MemoryTypeOf(PartOf(dtype)), lanes_ * PartCount(dtype));
  }

  Value* MaskInMemory(DType dtype, const Span& span) {
    return IsComplex(dtype)
               ? emit_.CreateShuffleVector(span.mask, llvm::createReplicatedMask(2, lanes_))
               : span.mask;
  }

  Value* LoadRun(DType dtype, Value* address, const Span& span) {
    if (span.mask == nullptr)
      return emit_.CreateAlignedLoad(VectorInMemory(dtype), address, llvm::Align(1));
    Value* padding = emit_.ToMemory(emit_.Splat(emit_.LoadScalar(dtype, address), lanes_));
    return emit_.CreateMaskedLoad(VectorInMemory(dtype), address, llvm::Align(1),
                                  MaskInMemory(dtype, span), padding);
  }

  Value* LoadLanes(DType dtype, llvm::function_ref<Value*(int lane)> address_of) {
    llvm::Type* part_type = emit_.MemoryTypeOf(PartOf(dtype));
    Value* loaded = llvm::PoisonValue::get(VectorInMemory(dtype));
    for (int lane = 0; lane < lanes_; ++lane) {
      Value* address = address_of(lane);
      for (int part = 0; part < PartCount(dtype); ++part) {
        loaded = emit_.CreateInsertElement(
            loaded,
            emit_.CreateAlignedLoad(part_type, emit_.CreateConstGEP1_64(part_type, address, part),
                                    llvm::Align(1)),
            (lane * PartCount(dtype)) + part);
      }
    }
    return loaded;
  }

  // Returns each lane's distance from the first. For a padding lane it is 0.
  Value* LaneOffsets(Value* stride, const Span& span) {
    if (lanes_ == 1) return Int(0);
    Value* offsets = emit_.CreateMul(emit_.CreateStepVector(VectorInMemory(DType::kInt64)),
                                     emit_.Splat(stride, lanes_));
    return span.mask == nullptr
               ? offsets
               : emit_.CreateSelect(span.mask, offsets, emit_.Splat(Int(0), lanes_));
  }

  Value* Load(const Pointers& row, size_t array, const Span& span) {
    const DType dtype = kernel_.arrays[array].dtype;
    const InnerStride inner = kernel_.arrays[array].inner;
    if (inner == InnerStride::kCounted) {
      Value* first = emit_.CreatePtrToInt(Address(row, array, span), emit_.getInt64Ty());
      return emit_.CreateAdd(emit_.Splat(first, lanes_), LaneOffsets(strides_[array].back(), span));
    }
    if (inner == InnerStride::kZero)
      return emit_.Splat(emit_.LoadScalar(dtype, row[array]), lanes_);
    if (lanes_ == 1) return emit_.LoadScalar(dtype, Address(row, array, span));
    if (inner == InnerStride::kUnit)
      return emit_.FromMemory(LoadRun(dtype, Address(row, array, span), span), dtype);
    if (inner == InnerStride::kReversed && span.mask == nullptr)
      return emit_.FromMemory(
          emit_.CreateVectorReverse(LoadRun(dtype, Address(row, array, span, lanes_ - 1), span)),
          dtype);
    if (inner == InnerStride::kReversed) {
      Value* padding =
          emit_.ToMemory(emit_.Splat(emit_.LoadScalar(dtype, Address(row, array, span)), lanes_));
      return emit_.FromMemory(
          emit_.CreateVectorReverse(emit_.CreateMaskedLoad(
              VectorInMemory(dtype), Address(row, array, {span.first}, lanes_ - 1), llvm::Align(1),
              emit_.CreateVectorReverse(span.mask), padding)),
          dtype);
    }
    return emit_.FromMemory(
        LoadLanes(dtype, [&](int lane) { return Address(row, array, span, lane); }), dtype);
  }

  // If the elements turn out to be adjacent, as in a row or a rolled array, one load gets them all.
  Value* Gather(const Pointers& row, size_t array, const Span& span, Value* offsets) {
    const DType dtype = kernel_.arrays[array].dtype;
    Value* base = Address(row, array, span);
    if (lanes_ == 1) return emit_.LoadScalar(dtype, emit_.CreatePtrAdd(base, offsets));
    if (kernel_.arrays[array].inner != InnerStride::kZero)
      offsets = emit_.CreateAdd(offsets, LaneOffsets(strides_[array].back(), span));
    Value* first = emit_.CreateExtractElement(offsets, uint64_t{0});
    Value* run = emit_.CreateAdd(emit_.Splat(first, lanes_), LaneOffsets(Int(SizeOf(dtype)), span));
    Value* is_scattered = emit_.CreateIsNotNull(emit_.LaneBits(emit_.CreateICmpNE(offsets, run)));
    llvm::AllocaInst* loaded = emit_.NewVariable(VectorInMemory(dtype));
    emit_.IfElse(
        is_scattered,
        [&] {
          emit_.CreateStore(LoadLanes(dtype,
                                      [&](int lane) {
                                        return emit_.CreatePtrAdd(
                                            base, emit_.CreateExtractElement(offsets, lane));
                                      }),
                            loaded);
        },
        [&] { emit_.CreateStore(LoadRun(dtype, emit_.CreatePtrAdd(base, first), span), loaded); });
    return emit_.FromMemory(Read(loaded), dtype);
  }

  // A gather whose offset is the same in all lanes, as when whole rows are gathered.
  Value* LoadAtOffset(Pointers row, size_t array, const Span& span, Value* offsets) {
    row[array] = emit_.CreatePtrAdd(row[array], emit_.CreateExtractElement(offsets, uint64_t{0}));
    return Load(row, array, span);
  }

  Value* ElementOf(Value* in_memory, int lane) {
    return IsComplex(dtype_) ? emit_.CreateShuffleVector(in_memory, {2 * lane, (2 * lane) + 1})
                             : emit_.CreateExtractElement(in_memory, lane);
  }

  bool HasMaskedStores() const {
    return emit_.unit().bits == 512 || (emit_.unit().bits == 256 && SizeOf(dtype_) >= 4);
  }

  // Stores the lanes of `mask`. The other elements may be read-only or belong to another thread, so
  // not even their old values are written back.
  void StoreWhere(const Pointers& row, const Span& span, Value* value, Value* mask) {
    if (lanes_ == 1) return emit_.If(mask, [&] { Store(row, span, value); });
    if (span.mask != nullptr) mask = emit_.CreateAnd(mask, span.mask);
    if (kernel_.arrays[0].inner == InnerStride::kUnit && HasMaskedStores())
      return Store(row, {span.first, span.count, mask}, value);
    if (kernel_.arrays[0].inner != InnerStride::kUnit || lanes_ < tuning::kLeastLanesToBranch)
      return StoreLanesWhere(row, span, value, mask);
    emit_.IfElse(
        emit_.CreateIsNull(emit_.LaneBits(emit_.CreateNot(mask))),
        [&] { Store(row, {span.first}, value); },
        [&] {
          emit_.If(emit_.CreateIsNotNull(emit_.LaneBits(mask)),
                   [&] { StoreLanesWhere(row, span, value, mask); });
        });
  }

  // A branch for each lane would be mispredicted, so unwanted lanes are stored to the stack.
  void StoreLanesWhere(const Pointers& row, const Span& span, Value* value, Value* mask) {
    value = emit_.ToMemory(value);
    Value* discarded = emit_.NewVariable(emit_.MemoryTypeOf(dtype_));
    Value* chosen = emit_.LaneBits(mask);
    for (int lane = 0; lane < lanes_; ++lane) {
      Value* address =
          emit_.CreateSelect(emit_.CreateIsNotNull(emit_.CreateAnd(chosen, uint64_t{1} << lane)),
                             Address(row, 0, {span.first}, lane), discarded);
      emit_.StoreScalar(ElementOf(value, lane), address);
    }
  }

  void Store(const Pointers& row, const Span& span, Value* value) {
    value = emit_.ToMemory(value);
    if (kernel_.arrays[0].inner != InnerStride::kUnit && lanes_ > 1) {
      // A padding lane stores the first element again.
      for (int lane = 0; lane < lanes_; ++lane)
        emit_.StoreScalar(ElementOf(value, lane), Address(row, 0, span, lane));
    } else if (span.mask == nullptr) {
      emit_.CreateAlignedStore(value, Address(row, 0, span), llvm::Align(1));
    } else {
      emit_.CreateMaskedStore(value, Address(row, 0, span), llvm::Align(1),
                              MaskInMemory(dtype_, span));
    }
  }

  Value* LoadBuffer(DType dtype, Value* address, const Span& span) {
    return lanes_ == 1 ? emit_.LoadScalar(dtype, address)
                       : emit_.FromMemory(LoadRun(dtype, address, span), dtype);
  }

  // Returns the loop that a `kCallLoop` calls, which is a scalar argument. Other steps give null.
  Value* AddressOfLoop(const Kernel::Step& step) {
    if (step.op != ir::Op::kCallLoop) return nullptr;
    Value* address = scalars_[kernel_.steps[step.operands[0]].immediate];
    return lanes_ == 1 ? address : emit_.CreateExtractElement(address, uint64_t{0});
  }

  // Calls the step's loop on a single vector, for a kernel that has no tiles.
  Value* CallLoop(const Kernel::Step& step, llvm::ArrayRef<Value*> operands, const Span& span) {
    std::vector<Value*> arrays;
    for (Value* operand : operands.drop_front(step.op == ir::Op::kCallLoop ? 1 : 0))
      emit_.StoreScalar(operand, arrays.emplace_back(calls_->Buffer(1 + std::ssize(arrays))));
    calls_->Call(step, AddressOfLoop(step), arrays, calls_->Buffer(0),
                 span.count != nullptr ? span.count : Int(lanes_));
    return LoadBuffer(step.dtype, calls_->Buffer(0), span);
  }

  Value* InTile(Value* buffer, DType dtype, const Span& span) {
    return emit_.CreatePtrAdd(
        buffer, emit_.CreateMul(emit_.CreateSub(span.first, tile_origin_), Int(SizeOf(dtype))));
  }
  Value* InTile(int step, const Span& span) {
    return InTile(calls_->Buffer(tiles_.buffers[step]), kernel_.steps[step].dtype, span);
  }

  void ForEachSpan(Value* begin, Value* end, llvm::function_ref<void(const Span&)> body) {
    Value* rest = emit_.For(begin, emit_.CreateSub(end, Int(lanes_ - 1)), lanes_,
                            [&](Value* first) { body(Span{first}); });
    emit_.If(emit_.CreateICmpSLT(rest, end), [&] { body(PartialSpan(rest, end)); });
  }

  std::optional<double> ConstantExponent(const Kernel::Step& call) const {
    const Kernel::Step& last = kernel_.steps[call.operands.back()];
    if (call.op != ir::Op::kPower || last.kind != Kernel::Step::Kind::kConstant) return {};
    return std::bit_cast<double>(last.immediate);
  }

  // Whether the form in rounded_math.h computes most lanes, so that the loop is called only for the
  // doubtful ones. It is not used under a mask, where that could be more work than NumPy does.
  bool UsesRoundedForm(const TilePlan::Stage& stage) const {
    const Kernel::Step& call = kernel_.steps[stage.call];
    return call.UsesHostLoop() && stage.mask < 0 &&
           HasRoundedForm(emit_.unit(), call.op, call.dtype, ConstantExponent(call));
  }

  bool WritesOutput(const TilePlan::Stage& stage) const {
    return tiles_.writes_output && stage.call == kernel_.result && !UsesRoundedForm(stage);
  }

  // The elements [begin, end) of consecutive rows. If there are several rows, they are whole.
  struct Tile {
    Pointers first_row;
    Value* rows;
    Value* begin;
    Value* end;
  };

  // Fills the buffers of a stage for one vector of the tile.
  void PrepareCall(const TilePlan::Stage& stage, const Pointers& row, const Span& span,
                   const std::vector<int>& wanted) {
    const Kernel::Step& call = kernel_.steps[stage.call];
    const std::vector<Value*> values = EvaluateSteps(row, span, wanted);
    for (const int step : stage.stored) emit_.StoreScalar(values[step], InTile(step, span));
    if (!UsesRoundedForm(stage) && stage.mask < 0) return;
    const auto [results, is_due] =
        UsesRoundedForm(stage)
            ? EmitRounded(emit_, call.op, values[stage.operands[0]], ConstantExponent(call))
            : Rounded{emit_.Splat(emit_.ConstantOf(call.dtype, 0), lanes_), values[stage.mask]};
    emit_.StoreScalar(results, InTile(stage.call, span));
    emit_.StoreScalar(is_due, InTile(calls_->MaskBuffer(), DType::kBool, span));
  }

  void RunStage(const TilePlan::Stage& stage, const Tile& tile) {
    const Kernel::Step& call = kernel_.steps[stage.call];
    std::vector<int> wanted = stage.stored;
    if (UsesRoundedForm(stage)) wanted.push_back(stage.operands[0]);
    if (stage.mask >= 0) wanted.push_back(stage.mask);
    Value* length = emit_.CreateSub(tile.end, tile.begin);
    const auto prepare_row = [&](Value* index) {
      const Pointers row =
          kernel_.rank > 1 ? Moved(tile.first_row, kernel_.rank - 2, index) : tile.first_row;
      tile_origin_ = emit_.CreateSub(tile.begin, emit_.CreateMul(index, length));
      ForEachSpan(tile.begin, tile.end,
                  [&](const Span& span) { PrepareCall(stage, row, span, wanted); });
    };
    if (!wanted.empty()) emit_.For(Int(0), tile.rows, 1, prepare_row);
    for (const int step : stage.stored) is_buffered_[step] = true;
    const auto in_place = [&](int64_t array) {
      return Address(tile.first_row, array, {tile.begin});
    };
    std::vector<Value*> arrays;
    for (const int operand : stage.operands) {
      arrays.push_back(is_buffered_[operand] ? calls_->Buffer(tiles_.buffers[operand])
                                             : in_place(kernel_.steps[operand].immediate));
    }
    calls_->Call(call, AddressOfLoop(call), arrays,
                 WritesOutput(stage) ? in_place(0) : calls_->Buffer(tiles_.buffers[stage.call]),
                 emit_.CreateMul(tile.rows, length),
                 UsesRoundedForm(stage) || stage.mask >= 0 ? calls_->MaskBuffer() : nullptr);
    is_buffered_[stage.call] = true;
  }

  // Runs `body` on [begin, end) of a row. If the kernel has stages, that is done tile by tile, each
  // time after the stages have filled the buffers.
  void InTiles(const Pointers& row, Value* begin, Value* end,
               llvm::function_ref<void(Value* begin, Value* end)> body) {
    if (tiles_.stages.empty()) return body(begin, end);
    Value* length = extents_.back();
    Value* packs = emit_.getFalse();
    Value* rows = Int(1);
    Value* place = Int(0);  // This row's index among the rows that share a tile.
    if (kernel_.rank > 1) {
      Value* most =
          emit_.CreateUDiv(Int(tuning::kTileLength),
                           emit_.CreateBinaryIntrinsic(llvm::Intrinsic::smax, length, Int(1)));
      packs = emit_.CreateICmpSGT(most, Int(1));
      most = emit_.CreateSelect(packs, most, Int(1));
      place = emit_.CreateURem(outer_indices_.back(), most);
      rows = Smaller(most, emit_.CreateSub(extents_[kernel_.rank - 2], outer_indices_.back()));
    }
    emit_.For(begin, end, tuning::kTileLength, [&](Value* first) {
      Value* last = Smaller(emit_.CreateAdd(first, Int(tuning::kTileLength)), end);
      Value* is_filled =
          emit_.CreateAnd(packs, emit_.CreateIsNotNull(emit_.CreateOr(place, first)));
      emit_.If(emit_.CreateNot(is_filled), [&] {
        for (const TilePlan::Stage& stage : tiles_.stages)
          RunStage(stage, {row, rows, first, emit_.CreateSelect(packs, length, last)});
        checks_->AfterStages();
        checks_->BeforeStore(PositionOf(first));
      });
      tile_origin_ =
          emit_.CreateSelect(packs, emit_.CreateNeg(emit_.CreateMul(place, length)), first);
      if (!WritesOutput(tiles_.stages.back())) body(first, last);
      is_buffered_.assign(is_buffered_.size(), false);
    });
  }

  std::vector<Value*> PositionOf(Value* in_row) const {
    std::vector<Value*> position = outer_indices_;
    position.push_back(in_row);
    return position;
  }

  Value* EvaluateStep(const Kernel::Step& step, const std::vector<Value*>& earlier,
                      const Pointers& row, const Span& span) {
    switch (step.kind) {
      case Kernel::Step::Kind::kConstant:
        return emit_.Splat(emit_.ConstantOf(step.dtype, step.immediate), lanes_);
      case Kernel::Step::Kind::kScalar:
        return scalars_[step.immediate];
      case Kernel::Step::Kind::kElement:
        if (step.operands.empty()) return Load(row, step.immediate, span);
        if (!is_uniform_[step.operands[0]] || lanes_ == 1)
          return Gather(row, step.immediate, span, earlier[step.operands[0]]);
        return LoadAtOffset(row, step.immediate, span, earlier[step.operands[0]]);
      default: {
        llvm::SmallVector<Value*> operands;
        for (const int operand : step.operands) operands.push_back(earlier[operand]);
        if (step.CallsLoop()) return CallLoop(step, operands, span);
        return EmitElementwise(emit_, step.op, kernel_.steps[step.operands.back()].dtype,
                               step.dtype, operands);
      }
    }
  }

  // Computes the `wanted` steps and those that they need. The others are null in the result. Steps
  // that only one side of a select needs are skipped if no lane takes that side.
  std::vector<Value*> EvaluateSteps(const Pointers& row, const Span& span,
                                    const std::vector<int>& wanted) {
    const std::vector<bool> is_needed = NeededSteps(kernel_, wanted, is_buffered_);
    std::vector<Value*> values(kernel_.steps.size());
    const auto evaluate = [&](int step) {
      if (is_buffered_[step])
        return values[step] = LoadBuffer(kernel_.steps[step].dtype, InTile(step, span), span);
      values[step] = EvaluateStep(kernel_.steps[step], values, row, span);
      checks_->AfterStep(step, values[step]);
      return values[step];
    };
    const auto branches = [&](int select) {
      return select >= 0 && is_needed[select] && !is_buffered_[select] &&
             std::ranges::count(masked_steps_, select) != 0;
    };
    for (int step = 0; step < std::ssize(values); ++step) {
      if (!is_needed[step] || branches(masked_steps_[step])) continue;
      if (kernel_.steps[step].op != ir::Op::kSelect || !branches(step)) {
        evaluate(step);
        continue;
      }
      const std::vector<int>& choice = kernel_.steps[step].operands;
      llvm::AllocaInst* chosen = Variable(values[choice[2]]);
      emit_.If(emit_.CreateIsNotNull(emit_.LaneBits(values[choice[0]])), [&] {
        for (int masked = 0; masked < step; ++masked) {
          if (masked_steps_[masked] == step && is_needed[masked]) evaluate(masked);
        }
        emit_.CreateStore(evaluate(step), chosen);
      });
      values[step] = Read(chosen);
    }
    return values;
  }

  Value* Evaluate(const Pointers& row, const Span& span) {
    return EvaluateSteps(row, span, {kernel_.result})[kernel_.result];
  }

  Value* Combine(Value* a, Value* b) {
    Value* result = EmitElementwise(emit_, *kernel_.combine, dtype_, dtype_, {a, b});
    checks_->AfterCombining(result);
    return result;
  }

  // Prefetches the inputs that are contiguous and are not the same for every row.
  void Prefetch(const Pointers& row, const Span& span, int64_t bytes_ahead, int level = 1) {
    for (size_t array = 1; array < row.size(); ++array) {
      if (kernel_.arrays[array].inner != InnerStride::kUnit ||
          kernel_.arrays[array].still_loops != 0)
        continue;
      emit_.CreateIntrinsic(llvm::Intrinsic::prefetch, {emit_.getPtrTy()},
                            {emit_.CreatePtrAdd(Address(row, array, span), Int(bytes_ahead)),
                             emit_.getInt32(0), emit_.getInt32(4 - level), emit_.getInt32(1)});
    }
  }

  // Writes the whole vectors of a row with non-temporal stores, if the runtime asks for that and
  // the output is aligned. Returns the index at which it has stopped.
  Value* Stream(const Pointers& row) {
    const int64_t bytes = int64_t{lanes_} * SizeOf(dtype_);
    if (kernel_.arrays[0].inner != InnerStride::kUnit || kernel_.combine.has_value() ||
        kernel_.mask >= 0 || kernel_.rank != 1 || bytes < 16 ||
        kernel_.Cost() > tuning::kMostCostToStream)
      return Int(0);
    const llvm::Align alignment(std::min<int64_t>(bytes, 64));
    Value* is_aligned = emit_.CreateIsNull(
        emit_.CreateAnd(emit_.CreatePtrToInt(row[0], emit_.getInt64Ty()), alignment.value() - 1));
    Value* end = emit_.CreateSelect(emit_.CreateAnd(streams_, is_aligned),
                                    emit_.CreateSub(extents_.back(), Int(lanes_ - 1)), Int(0));
    return emit_.For(Int(0), end, lanes_, [&](Value* first) {
      Prefetch(row, {first}, tuning::kBytesToPrefetch);
      emit_
          .CreateAlignedStore(emit_.ToMemory(Evaluate(row, {first})), Address(row, 0, {first}),
                              alignment)
          ->setMetadata(llvm::LLVMContext::MD_nontemporal,
                        llvm::MDNode::get(emit_.getContext(),
                                          llvm::ConstantAsMetadata::get(emit_.getInt32(1))));
    });
  }

  // If the result only selects between the new and the old element by the kernel's mask, the masked
  // store makes that select unnecessary.
  int StoredStep() const {
    const Kernel::Step& result = kernel_.steps[kernel_.result];
    const bool only_chooses = result.op == ir::Op::kSelect && result.operands[0] == kernel_.mask &&
                              masked_steps_[result.operands[1]] < 0;
    return only_chooses ? result.operands[1] : kernel_.result;
  }

  // Computes all these vectors of a row before it stores any.
  void Map(const Pointers& row, const std::vector<Span>& spans) {
    checks_->BeforeSteps();
    std::vector<std::vector<Value*>> steps;
    std::vector<int> wanted = {kernel_.result};
    if (kernel_.mask >= 0) wanted.push_back(kernel_.mask);
    for (const Span& span : spans) steps.push_back(EvaluateSteps(row, span, wanted));
    checks_->BeforeStore(PositionOf(spans[0].first));
    for (size_t i = 0; i < spans.size(); ++i) {
      Value* value = steps[i][StoredStep()];
      if (kernel_.combine.has_value()) value = Combine(Load(row, 0, spans[i]), value);
      if (kernel_.mask >= 0) {
        StoreWhere(row, spans[i], value, steps[i][kernel_.mask]);
      } else {
        Store(row, spans[i], value);
      }
    }
  }

  // A short row needs no mask, because its last vector may overlap the one before.
  void MapShortRow(const Pointers& row) {
    std::vector<Span> spans;
    for (int first = 0; first < kernel_.row_length; first += lanes_)
      spans.push_back({Int(std::min(first, kernel_.row_length - lanes_))});
    Map(row, spans);
  }

  void MapRow(const Pointers& row) {
    if (kernel_.row_length != 0) return MapShortRow(row);
    InTiles(row, Stream(row), extents_.back(), [&](Value* begin, Value* end) {
      ForEachSpan(begin, end, [&](const Span& span) { Map(row, {span}); });
    });
  }

  // Combines the iterations [begin, end) of the first reduced loop into a block of the output,
  // which stays in registers meanwhile.
  void AccumulateBlock(const std::vector<Pointers>& rows, const std::vector<Span>& spans, int loop,
                       Value* begin, Value* end) {
    std::vector<llvm::AllocaInst*> sums;
    for (const Pointers& row : rows) {
      for (const Span& span : spans) sums.push_back(Variable(Load(row, 0, span)));
    }
    const auto run = [&](const auto& self, int at, const std::vector<Pointers>& moved) -> void {
      if (at == kernel_.rank - 1) {
        // These rows are in the cache already, so the time is used to prefetch the following rows
        // for the next kernel of the batch.
        for (size_t i = 0; kernel_.regroups && i < spans.size(); ++i)
          Prefetch(Moved(moved[0], 0, emit_.CreateSub(end, begin)), spans[i], 0, /*level=*/2);
        for (size_t i = 0; i < sums.size(); ++i)
          emit_.CreateStore(
              Combine(Read(sums[i]), Evaluate(moved[i / spans.size()], spans[i % spans.size()])),
              sums[i]);
        return;
      }
      emit_.For(at == loop ? begin : Int(0), at == loop ? end : extents_[at], 1, [&](Value* index) {
        std::vector<Pointers> further;
        for (const Pointers& row : moved) further.push_back(Moved(row, at, index));
        self(self, at + 1, further);
      });
    };
    run(run, loop, rows);
    for (size_t i = 0; i < sums.size(); ++i)
      Store(rows[i / spans.size()], spans[i % spans.size()], Read(sums[i]));
  }

  void AccumulateRows(const std::vector<Pointers>& rows, const Blocking& blocking, Value* begin,
                      Value* end) {
    Value* length = extents_.back();
    const int64_t width = int64_t{lanes_} * blocking.vectors;
    Value* rest =
        emit_.For(Int(0), emit_.CreateSub(length, Int(width - 1)), width, [&](Value* first) {
          std::vector<Span> spans;
          for (int64_t vector = 0; vector < blocking.vectors; ++vector)
            spans.push_back({emit_.CreateAdd(first, Int(vector * lanes_))});
          AccumulateBlock(rows, spans, blocking.first_reduced, begin, end);
        });
    emit_.For(rest, length, lanes_, [&](Value* first) {
      AccumulateBlock(rows, {PartialSpan(first, length)}, blocking.first_reduced, begin, end);
    });
  }

  void AccumulateInBlocks(const Pointers& at, const Blocking& blocking) {
    const int loop = blocking.first_reduced;
    const auto larger = [&](Value* a, Value* b) {
      return emit_.CreateBinaryIntrinsic(llvm::Intrinsic::smax, a, b);
    };
    Value* terms = Int(1);
    for (int inner = loop + 1; inner < kernel_.rank - 1; ++inner)
      terms = emit_.CreateMul(terms, extents_[inner]);
    Value* in_cache = emit_.CreateUDiv(Int(blocking.cache_bytes / SizeOf(dtype_)),
                                       larger(extents_.back(), Int(1)));
    Value* stretch = larger(
        emit_.CreateUDiv(larger(in_cache, Int(tuning::kLeastTermsInBlock)), larger(terms, Int(1))),
        Int(1));
    llvm::AllocaInst* done = Variable(Int(0));
    emit_.While([&] { return emit_.CreateICmpSLT(Read(done), extents_[loop]); },
                [&] {
                  Value* begin = Read(done);
                  Value* end = Smaller(emit_.CreateAdd(begin, stretch), extents_[loop]);
                  emit_.CreateStore(end, done);
                  if (blocking.rows == 1) return AccumulateRows({at}, blocking, begin, end);
                  // A row past the end repeats the last one, and so stores the same values.
                  emit_.For(Int(0), extents_[loop - 1], blocking.rows, [&](Value* first) {
                    std::vector<Pointers> rows;
                    for (int row = 0; row < blocking.rows; ++row)
                      rows.push_back(Moved(at, loop - 1,
                                           Smaller(emit_.CreateAdd(first, Int(row)),
                                                   emit_.CreateSub(extents_[loop - 1], Int(1)))));
                    AccumulateRows(rows, blocking, begin, end);
                  });
                });
  }

  Value* Identity() {
    return emit_.Splat(emit_.ConstantOf(dtype_, IdentityBits(*kernel_.combine, dtype_)), lanes_);
  }

  // Combines the elements [begin, end) of a row, lane by lane, with `start`.
  Value* ReduceRun(const Pointers& row, Value* begin, Value* end, Value* start) {
    std::vector<llvm::AllocaInst*> sums = {Variable(start)};
    while (std::ssize(sums) < Accumulators()) sums.push_back(Variable(Identity()));
    const auto take = [&](const std::vector<Span>& spans) {
      std::vector<Value*> values;
      for (const Span& span : spans) values.push_back(Evaluate(row, span));
      const auto combine = [&] {
        for (size_t i = 0; i < spans.size(); ++i) {
          Value* value = spans[i].mask == nullptr
                             ? values[i]
                             : EmitElementwise(emit_, ir::Op::kSelect, dtype_, dtype_,
                                               {spans[i].mask, values[i], Identity()});
          emit_.CreateStore(Combine(Read(sums[i]), value), sums[i]);
        }
      };
      const auto keep = [&] {
        for (size_t i = 0; i < spans.size(); ++i) short_sum_->Keep(spans[i].first, values[i]);
      };
      short_sum_.has_value() ? emit_.IfElse(short_sum_->applies(), keep, combine) : combine();
    };
    const int64_t stride = int64_t{lanes_} * Accumulators();
    InTiles(row, begin, end, [&](Value* from, Value* to) {
      Value* rest =
          emit_.For(from, emit_.CreateSub(to, Int(stride - 1)), stride, [&](Value* first) {
            std::vector<Span> spans;
            for (int64_t i = 0; i < Accumulators(); ++i) {
              spans.push_back({emit_.CreateAdd(first, Int(i * lanes_))});
              if (kernel_.rank > 1) Prefetch(row, spans.back(), tuning::kBytesToPrefetch);
            }
            take(spans);
          });
      if (stride > 1) emit_.For(rest, to, lanes_, [&](Value* at) { take({PartialSpan(at, to)}); });
    });
    if (sums.size() == 1) return Read(sums[0]);
    static_assert(tuning::kAccumulators == 4);
    return Combine(Combine(Read(sums[0]), Read(sums[1])), Combine(Read(sums[2]), Read(sums[3])));
  }

  int Accumulators() const {
    return lanes_ > 1 && kernel_.Cost() <= tuning::kCheapReductionCost ? tuning::kAccumulators : 1;
  }

  void ForEachReducedRow(const Pointers& at, llvm::function_ref<void(const Pointers&)> body) {
    Nest(kernel_.rank - kernel_.InnerReducedLoops(), kernel_.rank - 1, at, body);
  }

  // Sums short runs of terms and pushes the sums on a stack. Two sums of equally many runs are
  // added, like the carries of a binary counter, so the error grows with the logarithm of the
  // length. This is not NumPy's order; for that, see `SumInOrder`.
  Value* PairwiseSum(const Pointers& at) {
    llvm::Type* vector = Identity()->getType();
    Value* stack = emit_.NewVariable(llvm::ArrayType::get(vector, kPairwiseLevels));
    llvm::AllocaInst* depth = Variable(Int(0));
    llvm::AllocaInst* runs = Variable(Int(0));
    llvm::AllocaInst* sum = Variable(Identity());
    const auto add = [&](llvm::AllocaInst* counter, int64_t amount) {
      emit_.CreateStore(emit_.CreateAdd(Read(counter), Int(amount)), counter);
    };
    const auto top = [&] { return emit_.CreateGEP(vector, stack, Read(depth)); };
    const auto pop = [&] {
      add(depth, -1);
      emit_.CreateStore(Combine(emit_.CreateLoad(vector, top()), Read(sum)), sum);
    };
    const int64_t run_length = int64_t{kSequentialTerms} * lanes_ * Accumulators();
    ForEachReducedRow(at, [&](const Pointers& row) {
      emit_.For(Int(0), extents_.back(), run_length, [&](Value* begin) {
        Value* end = Smaller(emit_.CreateAdd(begin, Int(run_length)), extents_.back());
        emit_.CreateStore(ReduceRun(row, begin, end, Identity()), sum);
        llvm::AllocaInst* carries = Variable(Read(runs));
        emit_.While([&] { return emit_.CreateTrunc(Read(carries), emit_.getInt1Ty()); },
                    [&] {
                      pop();
                      emit_.CreateStore(emit_.CreateLShr(Read(carries), 1), carries);
                    });
        emit_.CreateStore(Read(sum), top());
        add(depth, 1);
        add(runs, 1);
      });
    });
    emit_.If(emit_.CreateIsNotNull(Read(depth)), [&] { add(depth, -1); });  // `sum` is the top.
    emit_.While([&] { return emit_.CreateIsNotNull(Read(depth)); }, pop);
    return Read(sum);
  }

  Value* CombineLanes(Value* vector) {
    if (lanes_ == 1) return vector;
    if (vector->getType()->isStructTy())
      return emit_.Pair(CombineLanes(emit_.CreateExtractValue(vector, 0)),
                        CombineLanes(emit_.CreateExtractValue(vector, 1)));
    for (int half = lanes_ / 2; half >= 1; half /= 2) {
      // Every lane combines real partial results, so none can raise a spurious flag.
      llvm::SmallVector<int> partners;
      for (int lane = 0; lane < lanes_; ++lane) partners.push_back(lane ^ half);
      vector = EmitElementwise(emit_, *kernel_.combine, PartOf(dtype_), PartOf(dtype_),
                               {vector, emit_.CreateShuffleVector(vector, partners)});
    }
    return emit_.CreateExtractElement(vector, uint64_t{0});
  }

  Value* SumInOrder(const Pointers& at) {
    Value* count = Int(1);
    for (int loop = kernel_.rank - kernel_.InnerReducedLoops(); loop < kernel_.rank; ++loop)
      count = emit_.CreateMul(count, extents_[loop]);
    ExactSum sum(emit_, kernel_, *checks_, count, report_);
    const auto keep_row = [&](const Pointers& row) {
      emit_.For(Int(0), extents_.back(), ExactSum::kPortion, [&](Value* begin) {
        Value* end = Smaller(emit_.CreateAdd(begin, Int(ExactSum::kPortion)), extents_.back());
        InTiles(row, begin, end, [&](Value* from, Value* to) {
          ForEachSpan(from, to, [&](const Span& span) {
            Prefetch(row, span, tuning::kBytesToPrefetch);
            sum.Keep(emit_.CreateSub(span.first, begin), Evaluate(row, span));
          });
        });
        sum.Advance(emit_.CreateSub(end, begin));
      });
    };
    const auto keep_all = [&] { ForEachReducedRow(at, keep_row); };
    const Kernel::Step& term = kernel_.steps[kernel_.result];
    if (kernel_.InnerReducedLoops() == 1 && term.kind == Kernel::Step::Kind::kElement &&
        term.operands.empty() && kernel_.arrays[term.immediate].inner == InnerStride::kUnit) {
      emit_.IfElse(sum.is_short(), keep_all, [&] { sum.TakeAll(at[term.immediate]); });
    } else {
      keep_all();
    }
    return sum.Total();
  }

  Value* Sum(const Pointers& at) {
    if (kernel_.sum_order != runtime::SumOrder::kAny) return SumInOrder(at);
    if (IsComplex(dtype_) || kernel_.InnerReducedLoops() != 1) return CombineLanes(PairwiseSum(at));
    // Any order will do, except that a few terms must be added from first to last, as they are when
    // the kernel is unrolled.
    short_sum_.emplace(emit_, dtype_, runtime::kFewTerms + lanes_, extents_.back(),
                       runtime::kFewTerms);
    Value* vector = PairwiseSum(at);
    llvm::AllocaInst* sum = emit_.NewVariable(emit_.TypeOf(dtype_));
    emit_.IfElse(
        short_sum_->applies(), [&] { emit_.CreateStore(short_sum_->Total(), sum); },
        [&] { emit_.CreateStore(CombineLanes(vector), sum); });
    return Read(sum);
  }

  // Computes one element of the output.
  void Reduce(const Pointers& at) {
    Value* so_far = kernel_.Accumulates() ? emit_.LoadScalar(dtype_, at[0]) : nullptr;
    Value* result = nullptr;
    if (kernel_.combine == ir::Op::kAdd && IsInexact(dtype_) && !kernel_.IsOrdered()) {
      result = Sum(at);
    } else {
      const bool carries_on = kernel_.IsOrdered() && so_far != nullptr;
      llvm::AllocaInst* total = Variable(carries_on ? std::exchange(so_far, nullptr) : Identity());
      ForEachReducedRow(at, [&](const Pointers& row) {
        emit_.CreateStore(ReduceRun(row, Int(0), extents_.back(), Read(total)), total);
      });
      result = CombineLanes(Read(total));
    }
    emit_.StoreScalar(so_far != nullptr ? Combine(so_far, result) : result, at[0]);
    checks_->AfterReduction();
  }

  Emitter emit_;
  const Kernel& kernel_;
  int lanes_;
  DType dtype_;
  std::vector<int> masked_steps_;
  std::vector<bool> is_uniform_;
  TilePlan tiles_;
  std::vector<bool> is_buffered_;  // For each step, whether a stage has put it in a buffer by now.
  Value* tile_origin_ = nullptr;   // The index in the present row at which the buffers start.
  std::optional<LoopCalls> calls_;
  std::vector<Value*> extents_;
  std::vector<std::vector<Value*>> strides_;
  std::vector<Value*> scalars_;
  std::vector<Value*> outer_indices_;
  Value* streams_ = nullptr;
  Value* report_ = nullptr;
  std::optional<ErrorChecks> checks_;
  std::optional<ShortSum> short_sum_;
};

}  // namespace

llvm::Function* EmitKernel(llvm::Module& module, VectorUnit unit, const Kernel& kernel) {
  return KernelEmitter(module, unit, kernel).Emit(/*is_checked=*/false);
}

llvm::Function* EmitCheckedKernel(llvm::Module& module, VectorUnit unit, const Kernel& kernel) {
  return KernelEmitter(module, unit, kernel).Emit(/*is_checked=*/true);
}

}  // namespace stillframe::codegen::cpu
