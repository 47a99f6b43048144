// Convolution with any stride, dilation and padding, as products with a few patches at a time, which stay in cache.
#include "elementwise.h"
#include "panels.h"
#include "thread_pool.h"
#include "window.h"

namespace millrace {
namespace {

// A weight of up to this many floats has its gradient summed by groups of places, each on one thread.
constexpr Index kSmallWeight = 65536, kLeastGroupPlaces = 256, kMostGroups = 16, kPlacesInProduct = 1024;

// In bf16 the weight is packed anew for each product, so more places share one.
Index placesAtOnce(const Window& w) { return (w.isBf16 ? 32 : 8) * kTileRows; }

// patches: [end - begin, taps]
void gatherPatches(const Window& window, const float* input, Index begin, Index end, float* patches) {
  const Window w = window;
  const Index span = w.sizeX * w.channels;
  w.eachPlace(begin, end, [&](Index place, Index image, Index y, Index x) {
    float* patch = patches + (place - begin) * w.taps();
    const bool isWhole = w.dilationX == 1 && y >= 0 && x >= 0 && x + w.sizeX <= w.width &&
                         y + (w.sizeY - 1) * w.dilationY < w.height;
    if (isWhole) {
      for (Index down = 0; down < w.sizeY; down++) {
        const float* from = input + ((image * w.height + y + down * w.dilationY) * w.width + x) * w.channels;
        eachVector(0, span, [&](auto at) { at.put(patch + down * span, at.get(from)); });
      }
      return;
    }
    w.eachPixel(image, y, x, [&](Index tap, Index pixel) {
      eachVector(0, w.channels, [&](auto at) { at.put(patch + tap * w.channels, pixel < 0 ? Vec{} : at.get(input + pixel)); });
    });
  });
}

float* roomForPatches(const Window& w, Index places) {
  thread_local Scratch scratch;
  return scratch.take(places * w.taps());
}

// Gives a function that runs a product with the weight [k, n] on its caller's thread.
auto multiplierBy(const Window& w, Matrix weight, Index k, Index n) {
  thread_local Scratch scratch;
  const bool isBf16 = w.isBf16;
  const Panels panels = isBf16 ? Panels{} : pack(weight, k, n, scratch.take(packedSize(k, n)));
  return [=](const Product& product) { isBf16 ? multiplyBf16(product, weight) : multiplyPanels(product, panels); };
}

}  // namespace

void conv2d(const Window& w, const float* input, const float* weight, float* output) {
  const auto timesWeight = multiplierBy(w, rowMajor(weight, w.filters), w.taps(), w.filters);
  inRanges(w.places(), placesAtOnce(w), double(w.taps()) * (w.filters + kLine), [&](Index begin, Index end) {
    float* patches = roomForPatches(w, placesAtOnce(w));
    for (Index first = begin; first < end; first += placesAtOnce(w)) {
      const Index count = std::min(placesAtOnce(w), end - first);
      gatherPatches(w, input, first, first + count, patches);
      timesWeight({count, w.filters, w.taps(), rowMajor(patches, w.taps()), output + first * w.filters, w.filters});
    }
  });
}

// An image is one thread's, so that its patches' gradients are added in order.
void conv2dInputGradient(const Window& window, const float* outputGradient, const float* weight, float* gradient) {
  const Window w = window;
  const auto timesWeight = multiplierBy(w, rowMajor(weight, w.filters).transposed(), w.filters, w.taps());
  inRanges(w.images, 1, double(w.placesInImage()) * w.taps() * (w.filters + kLine), [&](Index begin, Index end) {
    float* patches = roomForPatches(w, placesAtOnce(w));
    for (Index image = begin; image < end; image++) {
      std::fill_n(gradient + image * w.imageSize(), w.imageSize(), 0.f);
      const Index last = (image + 1) * w.placesInImage();
      for (Index first = image * w.placesInImage(); first < last; first += placesAtOnce(w)) {
        const Index count = std::min(placesAtOnce(w), last - first);
        timesWeight({count, w.taps(), w.filters, rowMajor(outputGradient + first * w.filters, w.filters), patches, w.taps()});
        w.eachPlace(first, first + count, [&](Index place, Index, Index y, Index x) {
          w.eachPixel(image, y, x, [&](Index tap, Index pixel) {
            if (pixel < 0) return;
            const float* from = patches + (place - first) * w.taps() + tap * w.channels;
            eachVector(0, w.channels, [&](auto at) { at.put(gradient + pixel, at.get(gradient + pixel) + at.get(from)); });
          });
        });
      }
    }
  });
}

void conv2dWeightGradient(const Window& w, const float* outputGradient, const float* input, float* gradient) {
  const Index size = w.taps() * w.filters, places = w.places();
  auto productOf = [&](const float* patches, Index count, float* sums, bool accumulates) {
    const Matrix byTap = rowMajor(patches, w.taps()).transposed();
    return Product{w.taps(), w.filters, count, byTap, sums, w.filters, nullptr, accumulates}.inBf16(w.isBf16);
  };
  auto gradientFrom = [&](Index first) { return rowMajor(outputGradient + first * w.filters, w.filters); };

  if (size > kSmallWeight) {
    float* patches = roomForPatches(w, kPlacesInProduct);
    for (Index first = 0; first < places; first += kPlacesInProduct) {
      const Index count = std::min(kPlacesInProduct, places - first);
      inRanges(count, 1, double(w.taps()) * kLine, [&](Index begin, Index end) {
        gatherPatches(w, input, first + begin, first + end, patches + begin * w.taps());
      });
      multiply(productOf(patches, count, gradient, first > 0), gradientFrom(first));
    }
    return;
  }

  const Index groups = std::clamp<Index>(places / kLeastGroupPlaces, 1, kMostGroups);
  thread_local Scratch scratch;
  float* const sums = scratch.take(groups * size);
  inRanges(groups, 1, double(size) * places / groups, [&](Index begin, Index end) {
    float* patches = roomForPatches(w, placesAtOnce(w));
    for (Index group = begin; group < end; group++) {
      const Index start = places * group / groups, last = places * (group + 1) / groups;
      for (Index first = start; first < last; first += placesAtOnce(w)) {
        const Index count = std::min(placesAtOnce(w), last - first);
        gatherPatches(w, input, first, first + count, patches);
        const Product product = productOf(patches, count, sums + group * size, first > start);
        if (!w.isBf16 && w.filters % kLanes == 0) multiplyPanels(product, unpacked(gradientFrom(first).data, w.filters));
        else multiplyHere(product, gradientFrom(first));
      }
    }
  });
  sumRows(sums, groups, size, 1, gradient);
}

}  // namespace millrace
