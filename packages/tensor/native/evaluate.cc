// A program runs on a chunk of places at a time, one instruction after another, so that choosing the instruction
// costs little and what it computes stays in the first-level cache. An array that is in order is used where it lies.
#include "evaluate.h"

#include <type_traits>

#include "functions.h"
#include "scratch.h"
#include "thread_pool.h"

namespace millrace {
namespace {

// In the order of OPCODES in src/primitives/expression.ts.
enum Opcode {
  kAdd, kSub, kMul, kMax, kMin, kEqual, kLess, kLessEqual, kSelect,
  kDiv, kPow, kAbs, kFloor, kSqrt, kExp, kLog, kTanh, kSigmoid, kSin, kCos,
};
static_assert(kCos + 1 == kOpcodes && kDiv == kIntegerOpcodes);

constexpr Index kLongChunk = 1024, kShortChunk = 256, kFewSlots = 6;
constexpr double kWorkPerPass = 6;

// As JavaScript stores a number in an Int32Array. A bool is anything but zero.
template <class To, class From>
To converted(From value) {
  if constexpr (std::is_same_v<To, uint8_t>) {
    return value != 0;
  } else if constexpr (std::is_same_v<To, int32_t> && std::is_floating_point_v<From>) {
    if (std::fabs(value) < 0x1p31) return To(value);
    return std::isfinite(value) ? To(uint32_t(int64_t(std::fmod(double(value), 0x1p32)))) : 0;
  } else {
    return To(value);
  }
}

template <class From, class To>
inline void move(const From* from, Index fromStep, To* to, Index toStep, Index count) {
  if constexpr (std::is_same_v<From, To> && sizeof(To) == sizeof(float)) {
    if (toStep == 1 && (fromStep == 1 || fromStep == 0)) {
      const float* source = reinterpret_cast<const float*>(from);
      float* target = reinterpret_cast<float*>(to);
      if (fromStep == 1) return eachVector(0, count, [&](auto at) { at.put(target, at.get(source)); });
      uint32_t word;
      std::memcpy(&word, from, sizeof word);
      return eachVector(0, count, [&](auto at) { at.put(target, Vec(Bits{} + word)); });
    }
  }
  for (Index i = 0; i < count; i++) to[i * toStep] = converted<To>(from[i * fromStep]);
}

// Calls body(place in the chunk, place in the array, count) for each run of the chunk along the innermost axis.
template <class Body>
inline void eachRun(const Evaluation& job, const Operand& operand, const Index* corner, Index count, Body body) {
  Index place[kMostAxes], row = operand.offset;
  for (Index axis = 1; axis < job.axes; axis++) row += (place[axis] = corner[axis]) * operand.strides[axis];
  for (Index done = 0, first = corner[0];; first = 0) {
    const Index length = std::min(count - done, job.lengths[0] - first);
    body(done, row + first * operand.strides[0], length);
    if ((done += length) == count) return;
    for (Index axis = 1; axis < job.axes; axis++) {
      row += operand.strides[axis];
      if (++place[axis] < job.lengths[axis]) break;
      row -= job.lengths[axis] * operand.strides[axis];
      place[axis] = 0;
    }
  }
}

struct Pass {
  const float *a, *b, *c;
  float* result;
  Index count;

  template <class Function>
  void map(Function function) const {
    const Pass p = *this;
    eachVector(0, count, [=](auto at) {
      if constexpr (std::is_invocable_v<Function, Vec>) at.put(p.result, function(at.get(p.a)));
      else if constexpr (std::is_invocable_v<Function, Vec, Vec>) at.put(p.result, function(at.get(p.a), at.get(p.b)));
      else at.put(p.result, function(at.get(p.a), at.get(p.b), at.get(p.c)));
    });
  }
};

void onFloats(int opcode, const Pass& pass) {
  const Vec yes = splat(1), no{};
  switch (Opcode(opcode)) {
    case kAdd: return pass.map([](Vec a, Vec b) { return a + b; });
    case kSub: return pass.map([](Vec a, Vec b) { return a - b; });
    case kMul: return pass.map([](Vec a, Vec b) { return a * b; });
    case kMax: return pass.map([](Vec a, Vec b) { return larger(a, b); });
    case kMin: return pass.map([](Vec a, Vec b) { return smaller(a, b); });
    case kEqual: return pass.map([=](Vec a, Vec b) { return a == b ? yes : no; });
    case kLess: return pass.map([=](Vec a, Vec b) { return a < b ? yes : no; });
    case kLessEqual: return pass.map([=](Vec a, Vec b) { return a <= b ? yes : no; });
    case kSelect: return pass.map([](Vec a, Vec b, Vec c) { return a != 0.f ? b : c; });
    case kDiv: return pass.map([](Vec a, Vec b) { return a / b; });
    case kPow: return pass.map([](Vec a, Vec b) { return power(a, b); });
    case kAbs: return pass.map([](Vec a) { return absolute(a); });
    case kFloor: return pass.map([](Vec a) { return laneByLane(a, a, [](float x, float) { return std::floor(x); }); });
    case kSqrt: return pass.map([](Vec a) { return squareRoot(a); });
    case kExp: return pass.map([](Vec a) { return fullExponential(a); });
    case kLog: return pass.map([](Vec a) { return logarithm(a); });
    case kTanh: return pass.map([](Vec a) { return fullTangent(a); });
    case kSigmoid: return pass.map([](Vec a) { return 1 / (1 + fullExponential(-a)); });
    case kSin: return pass.map([](Vec a) { return laneByLane(a, a, [](float x, float) { return std::sin(x); }); });
    case kCos: return pass.map([](Vec a) { return laneByLane(a, a, [](float x, float) { return std::cos(x); }); });
  }
}

// The integers travel in the bits of float vectors.
void onIntegers(int opcode, const Pass& pass) {
  using Integers = decltype(Vec{} < Vec{});
  switch (opcode) {
    case kAdd: return pass.map([](Vec a, Vec b) { return Vec(Bits(a) + Bits(b)); });
    case kSub: return pass.map([](Vec a, Vec b) { return Vec(Bits(a) - Bits(b)); });
    case kMul: return pass.map([](Vec a, Vec b) { return Vec(Bits(a) * Bits(b)); });
    case kMax: return pass.map([](Vec a, Vec b) { return Integers(a) < Integers(b) ? b : a; });
    case kMin: return pass.map([](Vec a, Vec b) { return Integers(a) < Integers(b) ? a : b; });
    case kEqual: return pass.map([](Vec a, Vec b) { return Vec((Integers(a) == Integers(b)) & 1); });
    case kLess: return pass.map([](Vec a, Vec b) { return Vec((Integers(a) < Integers(b)) & 1); });
    case kLessEqual: return pass.map([](Vec a, Vec b) { return Vec((Integers(a) <= Integers(b)) & 1); });
    case kSelect: return pass.map([](Vec a, Vec b, Vec c) { return Integers(a) != 0 ? b : c; });
  }
}

// One thread's chunks, computed as `Number`.
template <class Number>
class Worker {
 public:
  Worker(const Evaluation& job, Index chunk) : job_(job), chunk_(chunk), pitch_(divideUp(chunk, kLine) * kLine) {
    thread_local Scratch scratch;
    room_ = reinterpret_cast<Number*>(scratch.take(job.slots * pitch_));
    for (Index slot = 0; slot < job.slots; slot++) slots_[slot] = room_ + slot * pitch_;
  }

  void run(Index begin, Index end) {
    const Operand& first = job_.outputs[0];
    // The last instruction can write a sole output itself.
    const bool endsInPlace = job_.outputs.size() == 1 && !job_.code.empty() &&
                             job_.code.back().result == first.slot && isInOrder(first);
    for (Index start = begin; start < end; start += chunk_) {
      const Index count = std::min(chunk_, end - start);
      Index corner[kMostAxes];
      for (Index axis = 0, rest = start; axis < job_.axes; rest /= job_.lengths[axis++]) {
        corner[axis] = rest % job_.lengths[axis];
      }
      for (const Operand& input : job_.inputs) {
        if (isInOrder(input)) slots_[input.slot] = inArray(input, start);
        else if (start == begin || !isSteady(input)) load(input, corner, count);
      }
      for (const Instruction& step : job_.code) {
        Number* result = endsInPlace && &step == &job_.code.back() ? inArray(first, start) : slots_[step.result];
        const Pass pass{floats(slots_[step.a]), floats(slots_[step.b]), floats(slots_[step.c]), floats(result), count};
        (job_.inIntegers ? onIntegers : onFloats)(step.opcode, pass);
      }
      if (endsInPlace) continue;
      for (const Operand& output : job_.outputs) store(output, corner, count);
    }
  }

 private:
  static float* floats(Number* values) { return reinterpret_cast<float*>(values); }
  static Number* inArray(const Operand& operand, Index start) {
    return static_cast<Number*>(operand.array.data) + operand.offset + start;
  }

  bool isInOrder(const Operand& operand) const {
    if (!operand.array.data || operand.array.type != (job_.inIntegers ? Array::kInteger : Array::kFloat)) return false;
    for (Index axis = 0, step = 1; axis < job_.axes; step *= job_.lengths[axis++]) {
      if (operand.strides[axis] != step) return false;
    }
    return true;
  }

  // Whether every chunk has the same values of it, as of a constant or a bias.
  bool isSteady(const Operand& operand) const {
    for (Index axis = chunk_ % job_.lengths[0] == 0; axis < job_.axes; axis++) {
      if (operand.strides[axis] != 0) return false;
    }
    return true;
  }

  void load(const Operand& input, const Index* corner, Index count) const {
    Number* const to = slots_[input.slot];
    if (!input.array.data) {
      const Number constant = converted<Number>(input.constant);
      return move(&constant, 0, to, 1, count);
    }
    input.array.typed([&](const auto* values) {
      eachRun(job_, input, corner, count,
              [&](Index done, Index at, Index length) { move(values + at, input.strides[0], to + done, 1, length); });
    });
  }

  void store(const Operand& output, const Index* corner, Index count) const {
    const Number* const from = slots_[output.slot];
    output.array.typed([&](auto* values) {
      eachRun(job_, output, corner, count,
              [&](Index done, Index at, Index length) { move(from + done, 1, values + at, output.strides[0], length); });
    });
  }

  const Evaluation& job_;
  const Index chunk_, pitch_;
  Number *room_, *slots_[kMostSlots];
};

}  // namespace

void evaluate(const Evaluation& job) {
  Index count = 1;
  for (Index axis = 0; axis < job.axes; axis++) count *= job.lengths[axis];
  if (count == 0) return;
  const Index most = job.slots <= kFewSlots ? kLongChunk : kShortChunk, inner = job.lengths[0];
  const Index chunk = inner <= most ? most / inner * inner : most;
  const double work = kWorkPerPass * (job.code.size() + job.inputs.size() + job.outputs.size());
  inRanges(count, chunk, work, [&](Index begin, Index end) {
    if (job.inIntegers) Worker<int32_t>(job, chunk).run(begin, end);
    else Worker<float>(job, chunk).run(begin, end);
  });
}

}  // namespace millrace
