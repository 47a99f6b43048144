// Functions of three 64-bit words, each compiled twice: by nvcc as a kernel, and by the host's compiler as the answer.
#include <algorithm>
#include <cfenv>
#include <cmath>
#include <cstdint>
#include <cstring>

using u8 = uint8_t;
using i8 = int8_t;
using u16 = uint16_t;
using i16 = int16_t;
using u32 = uint32_t;
using i32 = int32_t;
using u64 = unsigned long long;
using i64 = long long;

#ifdef __CUDACC__
#define BOTH __device__
#define ENTRY(name, device, host)                                \
  extern "C" __global__ void name(const u64* words, u64* out) {  \
    int i = blockIdx.x * blockDim.x + threadIdx.x;               \
    Inputs in{words[3 * i], words[3 * i + 1], words[3 * i + 2]}; \
    out[i] = bitsOf([&] { NAME_INPUTS return device; }());       \
  }
#else
#define BOTH
#define ENTRY(name, device, host)                                  \
  extern "C" void name(const u64* words, u64* out, int count) {    \
    for (int i = 0; i < count; i++) {                              \
      Inputs in{words[3 * i], words[3 * i + 1], words[3 * i + 2]}; \
      out[i] = bitsOf([&] { NAME_INPUTS return host; }());         \
    }                                                              \
  }
#endif

template <class To, class From>
BOTH To as(From from) {
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

struct Inputs {
  u64 first, second, third;
};

// The same bits as each type. `p` and `q` are of moderate size.
#define NAME_INPUTS                                               \
  u64 A = in.first, B = in.second, C = in.third;                  \
  u32 a = A, b = B, c = C;                                        \
  float x = as<float>(a), y = as<float>(b), z = as<float>(c);     \
  double X = as<double>(A), Y = as<double>(B), Z = as<double>(C); \
  float p = i32(a) * 0x1p-28f, q = (b >> 8) * 0x1p-20f + 0.01f;

BOTH u64 bitsOf(float value) { return value != value ? 0x7fc00000 : as<u32>(value); }
BOTH u64 bitsOf(double value) { return value != value ? 0x7ff8ull << 48 : as<u64>(value); }
template <class Integer>
BOTH u64 bitsOf(Integer value) {
  return value;
}

#ifdef __CUDACC__
#define PTX(result, text, ...)               \
  [&] {                                      \
    u32 value;                               \
    asm(text : result(value) : __VA_ARGS__); \
    return value;                            \
  }()

__device__ u64 addWithCarries(u64 left, u64 right) {
  u32 low, high, top;
  asm("add.cc.u32 %0, %3, %5; addc.cc.u32 %1, %4, %6; addc.u32 %2, 0, 0;"
      : "=&r"(low), "=&r"(high), "=r"(top)
      : "r"(u32(left)), "r"(u32(left >> 32)), "r"(u32(right)), "r"(u32(right >> 32)));
  return (u64(high) << 32 | low) ^ top;
}
#else
template <class Compute>
auto rounded(int mode, Compute compute) {
  fesetround(mode);
  volatile auto result = compute();
  fesetround(FE_TONEAREST);
  return result;
}

template <class T>
T clamped(long double value, T lowest, T highest) {
  return value != value ? 0 : value <= lowest ? lowest : value >= highest ? highest : T(value);
}

template <class BitAt>
u32 bitByBit(BitAt bitAt) {
  u32 result = 0;
  for (int i = 0; i < 32; i++) result |= u32(bitAt(i) & 1) << i;
  return result;
}

float flushed(float value) { return std::fpclassify(value) == FP_SUBNORMAL ? std::copysign(0.f, value) : value; }
#endif

#define SAME(name, expression) ENTRY(exact_##name, expression, expression)
#define EXACT(name, device, host) ENTRY(exact_##name, device, host)
#define NEAR(name, device, host) ENTRY(near_##name, float(device), float(host))

// clang-format off
SAME(arithmetic32, a * b + c - (a ^ ~b) + (a & c | b))
SAME(arithmetic64, A * B + C - (A ^ ~B) + (A & C | B))
SAME(arithmetic16, u16(u16(a) * u32(u16(b)) + (i16(c) >> 3) + u16(a) / 7 + i16(b) % 5))
SAME(bytes, i8(a) * u8(b) + (i8(c) < i8(a >> 8)))
SAME(wideUnsigned, u64(a) * b + C)
SAME(wideSigned, i64(i32(a)) * i32(b))
SAME(divideUnsigned, b ? u64(a / b) << 32 | a % b : 0)
SAME(divideSmall, u64(a / (b % 1000 + 1)) << 32 | c % (b % 77 + 1))
SAME(divideSigned, i32(b) >> 9 && i32(b) >> 9 != -1 ? i32(a) / (i32(b) >> 9) ^ i32(c) % (i32(b) >> 9) : 0)
SAME(divideLong, B >> c % 64 ? A / (B >> c % 64) ^ C % (B >> c % 64) : 0)
SAME(divideLongSigned, i64(B) >> 30 && i64(B) >> 30 != -1 ? i64(A) / (i64(B) >> 30) ^ i64(C) % (i64(B) >> 30) : 0)
SAME(divideByConstants, a / 7 + i32(b) / 10 + i32(c) % 172 + A / 11 + i64(B) / 13)
SAME(shifts32, (a << b % 32) ^ (c >> b % 32) ^ (i32(a) >> c % 32))
SAME(shifts64, (A << b % 64) ^ (C >> b % 64) ^ (i64(A) >> c % 64))
SAME(rotations, (a << 13 | a >> 19) ^ (B << 23 | B >> 41))
SAME(fields, (a >> 5 & 0x7ff) + (i32(b << 7) >> 20) + (C >> 37 & 0xfff))
SAME(integerComparisons, (a < b) | (i32(a) < i32(b)) << 1 | (A >= B) << 2 | (i64(A) > i64(C)) << 3 | (a == b) << 4 | (i16(a) <= i16(c)) << 5)
SAME(floatComparisons, (x < y) | (x <= y) << 1 | (x == y) << 2 | (x != y) << 3 | !(x > z) << 4 | !(X >= Y) << 5 | (X != X) << 6)
SAME(logic, ((a & 1) && (x < y)) != ((b & 2) || !(c & 4)) ? A : B)
SAME(cases, [&] { switch (a % 9) { case 0: return b; case 1: return c / (b | 1); case 2: return b * c; case 3: return b % (c | 1); case 4: return ~c; case 5: return b >> 3; case 6: return c - 5; default: return a; } }())
SAME(localArray, [&] { i8 values[13]; for (int i = 0; i < 13; i++) values[i] = A >> 4 * i; values[c % 13] = 3; return values[b % 13]; }())
SAME(floatSum, x + y - z)
SAME(floatProduct, x * y)
SAME(floatQuotient, x / y)
SAME(floatFused, fmaf(x, y, -z))
SAME(floatRoot, sqrtf(fabsf(x)))
SAME(floatSign, copysignf(x, y == y ? y : 1))
SAME(doubleArithmetic, fma(X, Y, Z) / sqrt(fabs(Y)) - X)
SAME(floor, floorf(p))
SAME(ceiling, ceilf(x))
SAME(nearest, rintf(p * 0.5f))
SAME(truncate, trunc(X))
SAME(narrow, float(X))
SAME(widen, double(x))
SAME(fromSigned, float(i32(a)))
SAME(fromUnsigned, float(a))
SAME(fromLong, float(i64(A)))
SAME(fromUnsignedLong, double(A))
EXACT(extremes, min(a, b) ^ max(i32(a), i32(c)) ^ min(i64(A), i64(B)) ^ max(B, C), (a < b ? a : b) ^ (i32(a) > i32(c) ? a : c) ^ (i64(A) < i64(B) ? A : B) ^ (B > C ? B : C))
EXACT(absolute, u32(abs(i32(a | 1))), u32(std::abs(i32(a | 1))))
EXACT(high32, u64(__umulhi(a, b)) << 32 | u32(__mulhi(a, c)), u64(a) * b >> 32 << 32 | u32(i64(i32(a)) * i32(c) >> 32))
EXACT(high64, __umul64hi(A, B) ^ __mul64hi(A, C), u64((unsigned __int128)A * B >> 64) ^ u64(__int128(i64(A)) * i64(C) >> 64))
EXACT(carries, addWithCarries(A, B), (A + B) ^ (A + B < A))
EXACT(ones, __popc(a) + 64 * __popcll(B), __builtin_popcount(a) + 64 * __builtin_popcountll(B))
EXACT(leadingZeros, __clz(a >> b % 32) + 64 * __clzll(B), (a >> b % 32 ? __builtin_clz(a >> b % 32) : 32) + 64 * (B ? __builtin_clzll(B) : 64))
EXACT(firstOne, __ffs(a << b % 32), __builtin_ffs(a << b % 32))
EXACT(reverse, __brev(a), bitByBit([&](int i) { return a >> (31 - i); }))
EXACT(permute, __byte_perm(a, b, c), bitByBit([&](int i) { return (u64(b) << 32 | a) >> (8 * (c >> i / 8 * 4 & 7) + i % 8); }))
EXACT(funnel, __funnelshift_l(a, b, c) ^ __funnelshift_rc(a, b, c % 40), u32((u64(b) << 32 | a) << c % 32 >> 32) ^ u32((u64(b) << 32 | a) >> (c % 40 < 32 ? c % 40 : 32)))
EXACT(longShift, PTX("=r", "shr.s32 %0, %1, %2;", "r"(a), "r"(b % 64)) ^ PTX("=r", "shl.b32 %0, %1, %2;", "r"(c), "r"(b % 64)), u32(i64(i32(a)) >> b % 64) ^ u32(u64(c) << b % 64))
EXACT(extract, PTX("=r", "bfe.s32 %0, %1, %2, %3;", "r"(a), "r"(b % 40), "r"(c % 40)), bitByBit([&](u32 i) { return c % 40 ? i64(i32(a)) >> std::min(63u, b % 40 + std::min(i, c % 40 - 1)) : 0; }))
EXACT(insert, PTX("=r", "bfi.b32 %0, %1, %2, %3, %4;", "r"(a), "r"(b), "r"(c % 32), "r"(c / 32 % 40)), bitByBit([&](u32 i) { return i - c % 32 < c / 32 % 40 ? a >> (i - c % 32) : b >> i; }))
EXACT(least, fminf(x, y), x != x ? y : y != y ? x : x == y ? as<float>(a | b) : std::fmin(x, y))
EXACT(greatest, fmaxf(x, y), x != x ? y : y != y ? x : x == y ? as<float>(a & b) : std::fmax(x, y))
EXACT(saturate, __saturatef(p / 4), p > 0 ? std::fmin(p / 4, 1.f) : 0.f)
EXACT(fusedDown, __fmaf_rd(x, y, z), rounded(FE_DOWNWARD, [&] { return fmaf(*(volatile float*)&x, y, z); }))
EXACT(sumTowardZero, __fadd_rz(p, q), rounded(FE_TOWARDZERO, [&] { return *(volatile float*)&p + q; }))
EXACT(fromUnsignedUp, __uint2float_ru(a), rounded(FE_UPWARD, [&] { return float(*(volatile u32*)&a); }))
EXACT(flushedProduct, as<float>(PTX("=r", "mul.ftz.f32 %0, %1, %2;", "r"(a), "r"(b))), flushed(flushed(x) * flushed(y)))
EXACT(toSigned, __float2int_rz(x), clamped<i32>(x, INT32_MIN, INT32_MAX))
EXACT(toUnsigned, __float2uint_rn(x), clamped<u32>(rintf(x), 0, UINT32_MAX))
EXACT(toLong, X == X ? __double2ll_rd(X) : 0, clamped<i64>(floor(X), INT64_MIN, INT64_MAX))
NEAR(exp, expf(8 * p), exp(8. * p))
NEAR(log, logf(x), log(double(x)))
NEAR(log1p, log1pf(q), log1p(double(q)))
NEAR(expm1, expm1f(p), expm1(double(p)))
NEAR(tanh, tanhf(p), tanh(double(p)))
NEAR(erf, erff(p), erf(double(p)))
NEAR(pow, powf(q, p), pow(double(q), double(p)))
NEAR(sin, sinf(x), sin(double(x)))
NEAR(cos, cosf(p), cos(double(p)))
NEAR(reciprocalRoot, rsqrtf(q), 1 / sqrt(double(q)))
NEAR(reciprocal, __frcp_rn(q), 1. / q)
NEAR(fastExp, __expf(p / 4), exp(p / 4.))
NEAR(fastLog, __logf(q), log(double(q)))
NEAR(fastSin, __sinf(p), sin(double(p)))
NEAR(fastQuotient, __fdividef(p, q), double(p) / q)
NEAR(doubleExp, exp(double(p)), exp(double(p)))
NEAR(doubleLog, log(double(q)), log(double(q)))
NEAR(doublePow, pow(double(q), double(p)), pow(double(q), double(p)))
NEAR(doubleSin, sin(double(x)), sin(double(x)))
// clang-format on
