// Called from src/backends/cpu/primitives.ts.
#include "evaluate.h"
#include "exports.h"
#include "panels.h"
#include "reduce.h"
#include "thread_pool.h"
#include "window.h"

namespace millrace {
namespace {

// An evaluation comes as one list of numbers, since each argument of its own would cost more than a small tensor.
class Description {
 public:
  explicit Description(Arguments& in) : in_(in), left_(in.size()), next_(in.doubles(left_)) {}

  double number() {
    in_.require(left_-- > 0, "is too short");
    return *next_++;
  }

  Index within(double least, double most) {
    const double value = number();
    in_.require(value >= least && value <= most, "is out of range");
    return Index(value);
  }

  Operand view(const Evaluation& job, Index slot) {
    Operand operand{in_.anyArray(0), 0, slot, within(0, 0x1p40), {}};
    double lowest = operand.offset, highest = operand.offset;
    for (Index axis = 0; axis < job.axes; axis++) {
      const Index step = operand.strides[axis] = within(-0x1p40, 0x1p40);
      (step < 0 ? lowest : highest) += double(step) * (job.lengths[axis] - 1);
    }
    in_.require(lowest >= 0 && highest < operand.array.length, "is too short");
    return operand;
  }

 private:
  Arguments& in_;
  Index left_;
  const double* next_;
};

double callEvaluate(Arguments& in) {
  Description list(in);
  thread_local Evaluation job;
  job.inIntegers = list.number();
  job.slots = list.within(1, kMostSlots);
  job.axes = list.within(1, kMostAxes);
  for (Index axis = 0; axis < job.axes; axis++) job.lengths[axis] = list.within(1, 0x1p40);
  job.inputs.clear();
  for (Index slot = 0, count = list.within(0, job.slots); slot < count; slot++) {
    job.inputs.push_back(list.number() ? list.view(job, slot) : Operand{{}, list.number(), slot, 0, {}});
  }
  job.code.clear();
  for (Index count = list.within(0, INT32_MAX); count > 0; count--) {
    const Instruction& step = job.code.emplace_back(list.within(0, INT32_MAX));
    in.require(step.opcode < (job.inIntegers ? kIntegerOpcodes : kOpcodes) && step.result >= Index(job.inputs.size()) &&
                   std::max({step.result, step.a, step.b, step.c}) < job.slots,
               "has an unknown instruction");
  }
  job.outputs.clear();
  for (Index count = list.within(1, kMostSlots); count > 0; count--) {
    const Index slot = list.within(0, job.slots - 1);
    job.outputs.push_back(list.view(job, slot));
  }
  evaluate(job);
  return 0;
}

Around readAround(Arguments& in) {
  const Around sizes{in.size(), in.size(), in.size()};
  in.require(sizes.outer > 0 && sizes.length > 0 && sizes.inner > 0, "must not be empty");
  return sizes;
}

Array readWords(Arguments& in, const Around& sizes, double length) {
  const Array array = in.anyArray(double(sizes.outer) * length * sizes.inner);
  in.require(array.type != Array::kByte, "has the wrong element type");
  return array;
}

double callReduce(Arguments& in) {
  const Index reduction = in.size();
  in.require(reduction <= kPlaceOfSmallest, "is not a reduction");
  const Around sizes = readAround(in);
  const Array input = readWords(in, sizes, sizes.length);
  reduce(Reduction(reduction), sizes, input, readWords(in, sizes, 1));
  return 0;
}

double callScan(Arguments& in) {
  const Around sizes = readAround(in);
  const bool exclusive = in.flag(), reverse = in.flag();
  const Array input = readWords(in, sizes, sizes.length);
  scan(sizes, exclusive, reverse, input, readWords(in, sizes, sizes.length));
  return 0;
}

double callGather(Arguments& in) {
  const Around sizes = readAround(in);
  const Index count = in.size();
  const int32_t* ids = in.integers(count);
  const Array input = readWords(in, sizes, sizes.length);
  gather(sizes, count, ids, input.data, readWords(in, sizes, count).data);
  return 0;
}

double callScatterAdd(Arguments& in) {
  const Index rows = in.size(), width = in.size(), count = in.size();
  in.require(rows > 0, "must not be empty");
  const int32_t* ids = in.integers(count);
  const float* values = in.floats(count, width);
  scatterAdd(rows, width, count, ids, values, in.floats(rows, width));
  return 0;
}

struct Batch {
  float* data;
  Index stride, batchStride;
  bool transposed;

  Matrix at(Index batch) const {
    const Matrix stored = rowMajor(data + batch * batchStride, stride);
    return transposed ? stored.transposed() : stored;
  }
};

Batch readBatch(Arguments& in, Index batches, Index rows, Index columns) {
  const Index offset = in.size(), stride = in.size(), batchStride = in.size();
  const bool transposed = in.flag();
  if (transposed) std::swap(rows, columns);
  in.require(stride >= columns, "must be at least a row's length");
  float* data = in.floats(offset + double(batches - 1) * batchStride + double(rows - 1) * stride + columns);
  return {data + offset, stride, batchStride, transposed};
}

// Matrices of up to this many multiply-adds are one thread's each.
constexpr double kSmallProduct = 1 << 21;

double callMultiply(Arguments& in) {
  const Index m = in.size(), n = in.size(), k = in.size(), batches = in.size();
  in.require(m > 0 && n > 0 && k > 0 && batches > 0, "must not be empty");
  const bool accumulates = in.flag(), isBf16 = in.flag();
  const float* residual = in.floatsOrNull(double(m) * n);
  const Batch a = readBatch(in, batches, m, k), b = readBatch(in, batches, k, n), c = readBatch(in, batches, m, n);
  in.require(!c.transposed, "must not be transposed");
  auto product = [&](Index i) {
    Product own{m, n, k, a.at(i), c.data + i * c.batchStride, c.stride, residual, accumulates};
    own.biasStride = residual ? n : 0;
    return own.inBf16(isBf16);
  };
  const double work = double(m) * n * k;
  if (batches == 1 || work > kSmallProduct) {
    for (Index i = 0; i < batches; i++) multiply(product(i), b.at(i));
    return 0;
  }
  inRanges(batches, 1, work + double(n) * k * kLine, [&](Index begin, Index end) {
    for (Index i = begin; i < end; i++) multiplyHere(product(i), b.at(i));
  });
  return 0;
}

double callMultiplyPacked(Arguments& in) {
  const Index m = in.size(), n = in.size(), k = in.size();
  in.require(m > 0 && n > 0 && k > 0, "must not be empty");
  const bool accumulates = in.flag(), isBf16 = in.flag();
  const Matrix a = readBatch(in, 1, m, k).at(0);
  const Bf16* stored = in.halves(k, n);
  const MatrixOf<Bf16> b = in.flag() ? rowMajor(stored, k).transposed() : rowMajor(stored, n);
  multiply(Product{m, n, k, a, in.floats(m, n), n, nullptr, accumulates}.inBf16(isBf16), b);
  return 0;
}

enum Role { kInput, kOutput, kWeight, kChannelWeight };

template <Slide* slide, Role A, Role B, Role Result>
double callSlide(Arguments& in) {
  const Window w{in.size(), in.size(), in.size(), in.size(), in.size(), in.size(), in.size(), in.size(),
                 in.size(), in.size(), in.size(), in.size(), in.size(), in.size(), in.size(), in.flag()};
  in.require(std::min({w.images, w.channels, w.rows, w.columns, w.filters, w.sizeY, w.sizeX}) > 0, "must not be empty");
  in.require(A == kWeight || B == kWeight || Result == kWeight || w.filters == w.channels, "must keep the channels");
  const double taps = double(w.sizeY) * w.sizeX * w.channels;
  const double sizes[] = {double(w.images) * w.height * w.width * w.channels,
                          double(w.images) * w.rows * w.columns * w.filters, taps * w.filters, taps};
  const float *a = in.floats(sizes[A]), *b = in.floats(sizes[B]);
  slide(w, a, b, in.floats(sizes[Result]));
  return 0;
}

const Exports exports{
    {"evaluate", callEvaluate},
    {"reduce", callReduce},
    {"scan", callScan},
    {"gather", callGather},
    {"scatterAdd", callScatterAdd},
    {"multiply", callMultiply},
    {"multiplyPacked", callMultiplyPacked},
    {"conv2d", callSlide<conv2d, kInput, kWeight, kOutput>},
    {"conv2dInputGradient", callSlide<conv2dInputGradient, kOutput, kWeight, kInput>},
    {"conv2dWeightGradient", callSlide<conv2dWeightGradient, kOutput, kInput, kWeight>},
    {"depthwise", callSlide<depthwise, kInput, kChannelWeight, kOutput>},
    {"depthwiseInputGradient", callSlide<depthwiseInputGradient, kOutput, kChannelWeight, kInput>},
    {"depthwiseWeightGradient", callSlide<depthwiseWeightGradient, kOutput, kInput, kChannelWeight>},
    {"maxPool", callSlide<maxPool, kInput, kInput, kOutput>},
    {"maxPoolGradient", callSlide<maxPoolGradient, kOutput, kInput, kInput>},
};

}  // namespace
}  // namespace millrace
