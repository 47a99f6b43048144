// Windows that keep each channel to itself, with the vectors along the channels.
#include "elementwise.h"
#include "scratch.h"
#include "thread_pool.h"
#include "window.h"

namespace millrace {
namespace {

constexpr double kWorkPerTap = 8;
constexpr Index kLeastGroupPlaces = 256, kMostGroups = 16;

// Calls body(vector of channels, place, visit), where visit(body) is `eachPixel` less the padding.
template <class Body>
void eachWindow(const Window& window, Index begin, Index end, Body body) {
  const Window w = window;
  w.eachPlace(begin, end, [&](Index place, Index image, Index y, Index x) {
    auto visit = [&](auto inside) {
      w.eachPixel(image, y, x, [&](Index tap, Index pixel) {
        if (pixel >= 0) inside(tap * w.channels, pixel);
      });
    };
    eachVector(0, w.channels, [&](auto at) { body(at, place * w.channels, visit); });
  });
}

template <class Body>
void forward(const Window& w, Body body) {
  inRanges(w.places(), 1, w.taps() * kWorkPerTap, [&](Index begin, Index end) { eachWindow(w, begin, end, body); });
}

// An image is one thread's, so that what its pixels receive is added in order.
template <class Body>
void backward(const Window& w, float* gradient, Body body) {
  inRanges(w.images, 1, w.placesInImage() * w.taps() * kWorkPerTap, [&](Index begin, Index end) {
    for (Index image = begin; image < end; image++) {
      std::fill_n(gradient + image * w.imageSize(), w.imageSize(), 0.f);
      eachWindow(w, image * w.placesInImage(), (image + 1) * w.placesInImage(), body);
    }
  });
}

// A NaN is passed over, as in tfjs.
template <class At, class Visit>
Vec largestIn(At at, Visit visit, const float* input) {
  Vec largest = splat(-__builtin_inff());
  visit([&](Index, Index pixel) { largest = atLeast(largest, at.get(input + pixel)); });
  return largest;
}

}  // namespace

void depthwise(const Window& w, const float* input, const float* weight, float* output) {
  forward(w, [=](auto at, Index place, auto visit) {
    Vec sum{};
    visit([&](Index tap, Index pixel) { sum += at.get(input + pixel) * at.get(weight + tap); });
    at.put(output + place, sum);
  });
}

void depthwiseInputGradient(const Window& w, const float* outputGradient, const float* weight, float* gradient) {
  backward(w, gradient, [=](auto at, Index place, auto visit) {
    const Vec passed = at.get(outputGradient + place);
    visit([&](Index tap, Index pixel) { at.put(gradient + pixel, at.get(gradient + pixel) + passed * at.get(weight + tap)); });
  });
}

void depthwiseWeightGradient(const Window& w, const float* outputGradient, const float* input, float* gradient) {
  const Index places = w.places(), groups = std::clamp<Index>(places / kLeastGroupPlaces, 1, kMostGroups);
  thread_local Scratch scratch;
  float* const all = scratch.take(groups * w.taps());
  inRanges(groups, 1, w.taps() * kWorkPerTap * places / groups, [&](Index begin, Index end) {
    for (Index group = begin; group < end; group++) {
      float* const sums = all + group * w.taps();
      std::fill_n(sums, w.taps(), 0.f);
      eachWindow(w, places * group / groups, places * (group + 1) / groups, [=](auto at, Index place, auto visit) {
        const Vec passed = at.get(outputGradient + place);
        visit([&](Index tap, Index pixel) { at.put(sums + tap, at.get(sums + tap) + passed * at.get(input + pixel)); });
      });
    }
  });
  sumRows(all, groups, w.taps(), 1, gradient);
}

void maxPool(const Window& w, const float* input, const float*, float* output) {
  forward(w, [=](auto at, Index place, auto visit) { at.put(output + place, largestIn(at, visit, input)); });
}

// The first of equal values gets the gradient.
void maxPoolGradient(const Window& w, const float* outputGradient, const float* input, float* gradient) {
  backward(w, gradient, [=](auto at, Index place, auto visit) {
    const Vec largest = largestIn(at, visit, input), passed = at.get(outputGradient + place);
    auto isOpen = largest > -__builtin_inff();
    visit([&](Index, Index pixel) {
      const auto wins = isOpen & (at.get(input + pixel) == largest);
      at.put(gradient + pixel, at.get(gradient + pixel) + (wins ? passed : Vec{}));
      isOpen &= ~wins;
    });
  });
}

}  // namespace millrace
