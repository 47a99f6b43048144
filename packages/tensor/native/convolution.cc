// The forward pass. Patches are read where they lie in the padded image, and pooled while they are in the
// first-level cache, so neither a matrix of patches nor the unpooled output is ever written.
// In bf16 neighbouring channels pair up, and the same tiles see an image of half as many. An odd number of channels,
// as a first layer has, is rounded and multiplied as floats.
#include "convolution.h"

#include "scratch.h"
#include "thread_pool.h"

namespace millrace {
namespace {

// A tile of 6 patches by 2 vectors of filters stays in registers.
constexpr Index kTilePatches = 6, kPanel = 2 * kLanes;
// Windows between two rounds of pooling: a whole number of tiles for any pool.
constexpr Index kWindowsAtOnce = 2 * kTilePatches;

struct Panel {
  const float* image;
  const float* packed;  // the biases [kPanel], then the weights [size, span, kPanel]
  Index size, span, paddedRow;
};

template <class Word, int Patches>
void convolveTile(const Panel& panel, const int32_t* starts, float* out) {
  Vec sums[Patches][2];
  const Word* patches[Patches];
  const Word* weights = reinterpret_cast<const Word*>(panel.packed);
#pragma GCC unroll 6
  for (int i = 0; i < Patches; i++) {
    patches[i] = reinterpret_cast<const Word*>(panel.image) + starts[i];
    for (int v = 0; v < 2; v++) sums[i][v] = load(panel.packed + v * kLanes);
  }
  for (Index y = 0; y < panel.size; y++) {
    Index at = y * panel.paddedRow;
    const Index end = at + panel.span;
    do {
      weights += kPanel;
#pragma GCC unroll 6
      for (int i = 0; i < Patches; i++) {
        const auto value = splat(patches[i][at]);
        for (int v = 0; v < 2; v++) sums[i][v] = addProduct(sums[i][v], value, load(weights + v * kLanes));
      }
    } while (++at < end);
  }
#pragma GCC unroll 6
  for (int i = 0; i < Patches; i++) {
    for (int v = 0; v < 2; v++) store(out + i * kPanel + v * kLanes, sums[i][v]);
  }
}

template <class Word>
constexpr void (*kTiles[kTilePatches])(const Panel&, const int32_t*, float*) = {
    convolveTile<Word, 1>, convolveTile<Word, 2>, convolveTile<Word, 3>,
    convolveTile<Word, 4>, convolveTile<Word, 5>, convolveTile<Word, 6>,
};

bool isPaired(const Convolution& layer) { return layer.isBf16 && layer.channels % 2 == 0; }

// `Convolution::pad` for pairs. `words` is the layer with half its channels.
void padPairs(const Convolution& words, Index image, float* padded) {
  const Index row = words.width * words.channels;
  // What is written past a row's end is zeros, in the border or in rows that are still to come.
  for (Index y = 0; y < words.height; y++) {
    pairAlong(words.input + (image * words.height + y) * 2 * row, 2 * row, asPairs(padded + words.paddedAt(y)));
  }
}

struct Pooled {
  Vec value, winner;
};

// As in PyTorch, the first of equal values wins, and a NaN beats everything.
inline Pooled poolWindow(const float* sums, Index area, bool relu) {
  Pooled best{load(sums), Vec{}};
  Vec place{};
  for (Index i = 1; i < area; i++) {
    Vec value = load(sums + i * kPanel);
    auto wins = (value > best.value) | (value != value);
    place += 1.f;
    best = {wins ? value : best.value, wins ? place : best.winner};
  }
  if (!relu) return best;
  auto isCut = best.value <= 0.f;
  return {isCut ? Vec{} : best.value, isCut ? splat(-1) : best.winner};
}

// One image through the filters of one panel, from `first` on.
void convolvePanel(const Convolution& layer, const Panel& panel, Index first, const int32_t* patches, float* sums,
                   float* output, float* winners) {
  const Index windows = layer.windows(), area = layer.area(), filters = layer.filters;
  const bool relu = layer.relu, flatten = layer.flatten;
  const auto tiles = isPaired(layer) ? kTiles<Pair> : kTiles<float>;
  for (Index from = 0; from < windows; from += kWindowsAtOnce) {
    const Index count = std::min(kWindowsAtOnce, windows - from);
    for (Index i = 0; i < count * area; i += kTilePatches) {
      tiles[std::min(kTilePatches, count * area - i) - 1](panel, patches + from * area + i, sums + i * kPanel);
    }
    eachVector(first, std::min(filters, first + kPanel), [&](auto at) {
      for (Index window = from; window < from + count; window++) {
        Pooled best = poolWindow(sums + (window - from) * area * kPanel + at.at - first, area, relu);
        at.put(winners + window * filters, best.winner);
        if (!flatten) at.put(output + window * filters, best.value);
        for (Index lane = 0; flatten && lane < std::min(kLanes, filters - at.at); lane++) {
          output[(at.at + lane) * windows + window] = best.value[lane];
        }
      }
    });
  }
}

}  // namespace

void convolve(const Convolution& layer, const float* bias, float* output, float* winners) {
  const bool inPairs = isPaired(layer);
  Convolution words = layer;
  if (inPairs) words.channels /= 2;
  const Index span = words.span(), panelSize = (1 + layer.size * span) * kPanel;
  const Index panels = divideUp(layer.filters, kPanel), outputs = layer.windows() * layer.filters;
  thread_local Scratch weightScratch;
  float* const packed = weightScratch.take(panels * panelSize);
  std::fill_n(packed, panels * panelSize, 0.f);
  auto columnOf = [=](Index filter) { return packed + filter / kPanel * panelSize + filter % kPanel; };
  for (Index filter = 0; bias && filter < layer.filters; filter++) *columnOf(filter) = bias[filter];
  layer.eachWeight([&](Index at, Index filter, Index y, Index x) {
    const float weight = layer.operand(layer.weight[at]);
    float* word = columnOf(filter) + (1 + y * span + (inPairs ? x / 2 : x)) * kPanel;
    if (inPairs) asPairs(word)->bits |= bitsOf(weight) >> (x % 2 ? 0 : 16);
    else *word = weight;
  });
  const std::vector<int32_t> patches = words.patches();

  inTasks(layer.images, double(outputs) * layer.area() * layer.size * span, [&](Index image, auto next) {
    const FlushDenormals flush(inPairs);
    thread_local Scratch imageScratch, sumScratch;
    float* padded = imageScratch.take(words.paddedSize());
    float* sums = sumScratch.take(kWindowsAtOnce * layer.area() * kPanel);
    std::fill_n(padded, words.paddedSize(), 0.f);
    for (; image >= 0; image = next()) {
      if (inPairs) padPairs(words, image, padded);
      else layer.pad(image, padded);
      for (Index i = 0; i < panels; i++) {
        Panel panel{padded, packed + i * panelSize, layer.size, span, words.paddedRow()};
        convolvePanel(layer, panel, i * kPanel, patches.data(), sums, output + image * outputs,
                      winners + image * outputs);
      }
    }
  });
}

}  // namespace millrace
