// Element-wise programs over strided arrays, with a thread for each place. src/primitives/program.ts describes the
// instructions. Their slots are in shared memory, since registers cannot be chosen at run time.
#include "common.cuh"

constexpr int kMostAxes = 6, kMostArrays = 24, kMostSlots = 64, kMostInstructions = 128;

// In the order of OPCODES in src/primitives/expression.ts.
enum Opcode {
  kAdd, kSub, kMul, kMax, kMin, kEqual, kLess, kLessEqual, kSelect,
  kDiv, kPow, kAbs, kFloor, kSqrt, kExp, kLog, kTanh, kSigmoid, kSin, kCos,
};

// A bool takes a word on the card.
enum Type { kFloat, kInteger, kBool };

struct Operand {
  int* words;
  int type, slot, strides[kMostAxes];
};

struct Evaluation {
  int inIntegers, axes, lengths[kMostAxes];  // innermost first
  int inputs, outputs, constants, instructions;
  Operand arrays[kMostArrays];  // the inputs, and then the outputs
  int2 slotsAndWords[kMostSlots / 2];  // of the constants
  int code[kMostInstructions];
};

// The library's sine keeps a table in local memory for huge angles. Double precision finds the turn without one.
// This is sin(angle + shift * pi), with 1 / pi in two parts.
__device__ float shiftedSine(double angle, double shift) {
  const double high = 0.3183098861837907, low = -1.9678676675182486e-17, product = angle * high;
  const double halfTurns = product - 2 * rint(product / 2) + shift + fma(angle, low, fma(angle, high, -product));
  const double whole = rint(halfTurns);
  const float sine = sinpif(float(halfTurns - whole));
  return (long long)whole % 2 == 0 ? sine : -sine;
}

__device__ float onFloats(int opcode, float a, float b, float c) {
  switch (opcode) {
    case kAdd: return a + b;
    case kSub: return a - b;
    case kMul: return a * b;
    case kMax: return b > a || isnan(b) ? b : a;
    case kMin: return b < a || isnan(b) ? b : a;
    case kEqual: return a == b;
    case kLess: return a < b;
    case kLessEqual: return a <= b;
    case kSelect: return a != 0 ? b : c;
    case kDiv: return a / b;
    case kPow: return b == 2 ? a * a : b == 3 ? a * a * a : powf(a, b);
    case kAbs: return fabsf(a);
    case kFloor: return floorf(a);
    case kSqrt: return sqrtf(a);
    case kExp: return expf(a);
    case kLog: return logf(a);
    case kTanh: return tanhf(a);
    case kSigmoid: return 1 / (1 + expf(-a));
    case kSin: return a == 0 ? a : shiftedSine(a, 0);
    default: return shiftedSine(a, 0.5);
  }
}

__device__ int onIntegers(int opcode, int a, int b, int c) {
  switch (opcode) {
    case kAdd: return unsigned(a) + b;
    case kSub: return unsigned(a) - b;
    case kMul: return unsigned(a) * b;
    case kMax: return max(a, b);
    case kMin: return min(a, b);
    case kEqual: return a == b;
    case kLess: return a < b;
    case kLessEqual: return a <= b;
    default: return a ? b : c;
  }
}

// As JavaScript stores a number in an Int32Array. From 2^55 on, a float's low 32 bits are zeros.
__device__ int wrapped(float value) { return fabsf(value) < 0x1p62f ? int((long long)value) : 0; }

__device__ int converted(int word, bool isInteger, int type) {
  const float value = __int_as_float(word);
  if (type == kFloat) return isInteger ? __float_as_int(float(word)) : word;
  if (type == kInteger) return isInteger ? word : wrapped(value);
  return isInteger ? word != 0 : value != 0;
}

extern __shared__ int slots[];

KERNEL evaluate(int count, Evaluation job) {
  int rest = threadIndex(), place[kMostAxes] = {};
  if (rest >= count) return;
#pragma unroll
  for (int axis = 0; axis < kMostAxes; axis++) {
    if (axis >= job.axes) break;
    const int outer = axis + 1 == job.axes ? 0 : rest / job.lengths[axis];
    place[axis] = rest - outer * job.lengths[axis];
    rest = outer;
  }
  auto slot = [&](int index) -> int& { return slots[index % kMostSlots * kThreads + threadIdx.x]; };
  auto wordOf = [&](int array) -> int& {
    int at = 0;
#pragma unroll
    for (int axis = 0; axis < kMostAxes; axis++) at += place[axis] * job.arrays[array].strides[axis];
    return job.arrays[array].words[at];
  };

#pragma unroll 1
  for (int i = 0; i < job.inputs; i++) {
    slot(job.arrays[i].slot) = converted(wordOf(i), job.arrays[i].type != kFloat, job.inIntegers ? kInteger : kFloat);
  }
#pragma unroll 1
  for (int i = 0; i < job.constants; i++) slot(job.slotsAndWords[i].x) = job.slotsAndWords[i].y;
#pragma unroll 1
  for (int i = 0; i < job.instructions; i++) {
    const unsigned word = job.code[i];
    const int opcode = word % kMostSlots, a = slot(word >> 12), b = slot(word >> 18), c = slot(word >> 24);
    slot(word >> 6) = job.inIntegers
                          ? onIntegers(opcode, a, b, c)
                          : __float_as_int(onFloats(opcode, __int_as_float(a), __int_as_float(b), __int_as_float(c)));
  }
#pragma unroll 1
  for (int i = job.inputs; i < job.inputs + job.outputs; i++) {
    wordOf(i) = converted(slot(job.arrays[i].slot), job.inIntegers, job.arrays[i].type);
  }
}
