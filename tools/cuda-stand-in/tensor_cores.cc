// bf16 products on tensor cores, and the two instructions that feed them: ldmatrix and cp.async.
// In a fragment, lane l holds part of row l / 4, from column l % 4 * 2.
#include <algorithm>

#include "lanewise.h"
#include "request.h"

namespace standin {
namespace {

void needWholeWarp(Lanes lanes) {
  if (lanes != kAllLanes)
    failLane(firstLane(lanes), CUDA_ERROR_LAUNCH_FAILED, "this instruction needs all 32 lanes, and has ", hex(lanes));
}

// m16n8k8 and m16n8k16. Operands: the mask, then 4 of D, Depth / 4 of A, Depth / 8 of B and 4 of C.
template <int Depth>
void multiplyMatrices(const Instruction& in, Warp& warp, Lanes lanes) {
  needWholeWarp(lanes);
  const u16 *d = in.operands + 1, *a = d + 4, *b = a + Depth / 4, *c = b + Depth / 8;
  float left[16][Depth], right[Depth][8], sums[16][8];
  auto low = [](u32 pair) { return bitCast<float>(pair << 16); };
  auto high = [](u32 pair) { return bitCast<float>(pair & 0xffff0000); };
  for (int lane = 0; lane < 32; lane++) {
    int row = lane / 4, column = lane % 4 * 2;
    for (int i = 0; i < Depth / 4; i++) {
      u32 pair = warp.row<u32>(a[i])[lane];
      float* to = &left[row + i % 2 * 8][column + i / 2 * 8];
      to[0] = low(pair), to[1] = high(pair);
    }
    for (int i = 0; i < Depth / 8; i++) {
      u32 pair = warp.row<u32>(b[i])[lane];
      right[column + i * 8][row] = low(pair), right[column + i * 8 + 1][row] = high(pair);
    }
    for (int i = 0; i < 4; i++) sums[row + i / 2 * 8][column + i % 2] = warp.row<float>(c[i])[lane];
  }
  for (int m = 0; m < 16; m++) {
    for (int k = 0; k < Depth; k++) {
      for (int n = 0; n < 8; n++) sums[m][n] += left[m][k] * right[k][n];
    }
  }
  for (int i = 0; i < 4; i++) {
    for (int lane = 0; lane < 32; lane++)
      warp.row<float>(d[i])[lane] = sums[lane / 4 + i / 2 * 8][lane % 4 * 2 + i % 2];
  }
}

// Operands: the mask, the address, and a register for each 8 x 8 matrix. Lanes 8 i to 8 i + 7 point at the
// rows of matrix i.
void loadMatrices(const Instruction& in, Warp& warp, Lanes lanes) {
  needWholeWarp(lanes);
  Races& races = warp.machine->races;
  races.synchroniseLanes(lanes, true);
  u16 rows[32][8];
  Request request;
  for (Lanes left = kAllLanes >> (32 - 8 * in.count); left; left &= ~request.lanes) {
    locate(in, 1, in.space, warp, left, 16, request);
    if (request.space != Space::Shared)
      failLane(firstLane(left), CUDA_ERROR_ILLEGAL_ADDRESS, "ldmatrix reads shared memory only");
    const char* bytes = admit(request, warp, Access::Read);
    forEachLane(request.lanes, [&](int lane) { memcpy(rows[lane], bytes + request.offsets[lane], 16); });
  }
  races.synchroniseLanes(lanes, true);
  for (int i = 0; i < in.count; i++) {
    auto at = [&](int row, int column) -> u32 {
      return in.mode ? rows[8 * i + column][row] : rows[8 * i + row][column];
    };
    u32* to = warp.row<u32>(in.operands[2 + i]);
    for (int lane = 0; lane < 32; lane++) to[lane] = at(lane / 4, lane % 4 * 2) | at(lane / 4, lane % 4 * 2 + 1) << 16;
  }
}

// Operands: the target, the source, the bytes to read (the rest are zeros), and a constant added to the
// source.
void beginCopies(const Instruction& in, Warp& warp, Lanes lanes) {
  Machine& machine = *warp.machine;
  const u32* sizes = warp.row<u32>(in.operands[2]);
  if (Lanes wrong = lanes & lanesWhere([&](int lane) { return sizes[lane] > in.count; })) {
    failLane(firstLane(wrong), CUDA_ERROR_LAUNCH_FAILED, "cp.async reads more bytes than it copies");
  }
  Instruction source = in;
  source.offset = warp.row<i32>(in.operands[3])[0];
  char data[32][16] = {};
  Request request;
  Lanes whole = lanes & lanesWhere([&](int lane) { return sizes[lane] == in.count; });
  for (Lanes left = whole; left; left &= ~request.lanes) {
    locate(source, 1, Space::Global, warp, left, in.count, request);
    const char* bytes = admit(request, warp, Access::Read);
    forEachLane(request.lanes, [&](int lane) { memcpy(data[lane], bytes + request.offsets[lane], in.count); });
  }
  // The end of a row: only the bytes that are read need exist.
  forEachLane(lanes & ~whole, [&](int lane) {
    Instruction next = source;
    if (sizes[lane] && (warp.get(in, 1, lane) + source.offset) % in.count)
      failLane(lane, CUDA_ERROR_MISALIGNED_ADDRESS, "misaligned: the source of cp.async");
    for (u32 i = 0; i < sizes[lane]; i++, next.offset++) {
      locate(next, 1, Space::Global, warp, kLaneBit[lane], 1, request);
      data[lane][i] = admit(request, warp, Access::Read)[request.offsets[lane]];
    }
  });
  for (Lanes left = lanes; left; left &= ~request.lanes) {
    locate(in, 0, Space::Shared, warp, left, in.count, request);
    admit(request, warp, Access::Write);
    machine.races.beginCopy(request);
    forEachLane(request.lanes, [&](int lane) {
      warp.copies.push_back({static_cast<SharedRegion*>(request.region),
                             request.offsets[lane],
                             in.count,
                             warp.committedGroups[lane],
                             lane,
                             {}});
      memcpy(warp.copies.back().data, data[lane], 16);
    });
  }
}

void commitGroup(const Instruction&, Warp& warp, Lanes lanes) {
  forEachLane(lanes, [&](int lane) { warp.committedGroups[lane]++; });
}

// Copies land no sooner than they must.
void awaitGroups(const Instruction& in, Warp& warp, Lanes lanes) {
  u32 mayRemain = warp.row<u32>(in.operands[0])[0];
  auto lands = [&](const AsyncCopy& copy) {
    if (!(lanes >> copy.lane & 1) || copy.group + mayRemain >= warp.committedGroups[copy.lane]) return false;
    memcpy(copy.region->bytes.data() + copy.offset, copy.data, copy.bytes);
    warp.machine->races.endCopy(*copy.region, copy.offset, copy.bytes, copy.lane);
    return true;
  };
  warp.copies.erase(std::remove_if(warp.copies.begin(), warp.copies.end(), lands), warp.copies.end());
}

void takeAll(Decoder& decoder, std::initializer_list<Text> modifiers) {
  for (Text modifier : modifiers) {
    if (!decoder.take(modifier)) decoder.refuse();
  }
}

void decodeProduct(Decoder& decoder) {
  decoder.needs(80);
  takeAll(decoder, {"sync", "aligned", "row", "col", "f32", "bf16", "bf16", "f32"});
  int shape = decoder.takeOneOf({"m16n8k8", "m16n8k16"});
  if (shape < 0) decoder.refuse();
  std::vector<Slot> slots{decoder.constant(kAllLanes)};
  for (int i = 0; i < 4; i++) slots.push_back(decoder.result(0, kWord, i));
  for (int i = 0; i < 2 << shape; i++) slots.push_back(decoder.source(1, kWord, i));
  for (int i = 0; i < 1 << shape; i++) slots.push_back(decoder.source(2, kWord, i));
  for (int i = 0; i < 4; i++) slots.push_back(decoder.source(3, typeOf<float>(), i));
  decoder.emit(shape ? multiplyMatrices<16> : multiplyMatrices<8>, slots).control = Control::Collective;
}

void decodeMatrixLoad(Decoder& decoder) {
  decoder.needs(75);
  takeAll(decoder, {"sync", "aligned", "m8n8", "b16"});
  int size = decoder.takeOneOf({"x1", "x2", "x4"});
  if (size < 0) decoder.refuse();
  Decoder::Address address =
      decoder.address(1, decoder.takeOneOf({"shared", "shared::cta"}) < 0 ? Space::Generic : Space::Shared);
  std::vector<Slot> slots{decoder.constant(kAllLanes), address.base};
  for (int i = 0; i < 1 << size; i++) slots.push_back(decoder.result(0, kWord, i));
  Instruction& in = decoder.emit(loadMatrices, slots);
  in.control = Control::Collective;
  in.space = address.space;
  in.offset = address.offset;
  in.count = 1 << size;
  in.mode = decoder.take("trans");
}

void decodeCopy(Decoder& decoder) {
  decoder.needs(80);
  if (decoder.take("commit_group")) return void(decoder.emit(commitGroup, {}));
  if (decoder.take("wait_group")) return void(decoder.emit(awaitGroups, {decoder.source(0, kWord)}));
  if (decoder.take("wait_all")) {
    decoder.emit(commitGroup, {});
    return void(decoder.emit(awaitGroups, {decoder.constant(0)}));
  }
  u64 bytes = parseLiteral(decoder.operand(2).names.at(0));
  int level = decoder.takeOneOf({"ca", "cg"});
  bool isAllowedSize = bytes == 16 || (level == 0 && (bytes == 4 || bytes == 8));
  if (level < 0 || !isAllowedSize || decoder.takeOneOf({"shared", "shared::cta"}) < 0 || !decoder.take("global"))
    decoder.refuse();
  if (decoder.takeOneOf({"L2::64B", "L2::128B", "L2::256B"}) >= 0) decoder.needs(80, 74);
  Decoder::Address target = decoder.address(0, Space::Shared), source = decoder.address(1, Space::Global);
  Instruction& in = decoder.emit(
      beginCopies,
      {target.base, source.base, decoder.source(decoder.operandCount() - 1, kWord), decoder.constant(source.offset)});
  in.offset = target.offset;
  in.count = bytes;
}

}  // namespace

bool decodeTensorCore(Decoder& decoder) {
  if (decoder.opcode() == "mma") decodeProduct(decoder);
  else if (decoder.opcode() == "ldmatrix") decodeMatrixLoad(decoder);
  else if (decoder.opcode() == "cp" && decoder.take("async")) decodeCopy(decoder);
  else return false;
  return true;
}

}  // namespace standin
