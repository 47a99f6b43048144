#include "update.h"

#include "thread_pool.h"

namespace millrace {
namespace {

constexpr double kWorkPerWeight = 16;

template <class At>
Vec gradientAt(const Update& update, At at, Vec weights) {
  Vec limit = splat(update.gradientLimit);
  return atMost(atLeast(at.get(update.gradient) * update.gradientScale, -limit), limit) +
         weights * update.coupledDecay;
}

}  // namespace

void adamUpdate(const Update& update, const Adam& adam) {
  eachVectorInParts(update.count, kWorkPerWeight, [=](auto at) {
    Vec weights = at.get(update.weights), mean = at.get(adam.mean), square = at.get(adam.square);
    Vec gradient = gradientAt(update, at, weights);
    mean += (gradient - mean) * adam.meanGain;
    square += (gradient * gradient - square) * adam.squareGain;
    at.put(adam.mean, mean);
    at.put(adam.square, square);
    if (adam.largestSquare) {
      square = atLeast(square, at.get(adam.largestSquare));
      at.put(adam.largestSquare, square);
    }
    Vec direction = mean / (squareRoot(square) * adam.rootCorrection + adam.epsilon);
    at.put(update.weights, weights - (weights * adam.shrink + direction * update.rate));
  });
}

void sgdUpdate(const Update& update, const Momentum& momentum) {
  eachVectorInParts(update.count, kWorkPerWeight, [=](auto at) {
    Vec weights = at.get(update.weights);
    Vec direction = gradientAt(update, at, weights);
    if (momentum.velocity) {
      Vec velocity = at.get(momentum.velocity) * momentum.momentum + direction * momentum.gain;
      at.put(momentum.velocity, velocity);
      direction = momentum.nesterov ? direction + velocity * momentum.momentum : velocity;
    }
    at.put(update.weights, weights - direction * update.rate);
  });
}

}  // namespace millrace
