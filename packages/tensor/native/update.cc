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

void adamUpdate(const std::vector<Adam>& parameters) {
  eachVectorOfAll(parameters, kWorkPerWeight, [](const Adam& adam) {
    return [=](auto at) {
      Vec weights = at.get(adam.weights), mean = at.get(adam.mean), square = at.get(adam.square);
      Vec gradient = gradientAt(adam, at, weights);
      mean += (gradient - mean) * adam.meanGain;
      square += (gradient * gradient - square) * adam.squareGain;
      at.put(adam.mean, mean);
      at.put(adam.square, square);
      if (adam.largestSquare) {
        square = atLeast(square, at.get(adam.largestSquare));
        at.put(adam.largestSquare, square);
      }
      Vec direction = mean / (squareRoot(square) * adam.rootCorrection + adam.epsilon);
      at.put(adam.weights, weights - (weights * adam.shrink + direction * adam.rate));
    };
  });
}

void sgdUpdate(const std::vector<Sgd>& parameters) {
  eachVectorOfAll(parameters, kWorkPerWeight, [](const Sgd& sgd) {
    return [=](auto at) {
      Vec weights = at.get(sgd.weights);
      Vec direction = gradientAt(sgd, at, weights);
      if (sgd.velocity) {
        Vec velocity = at.get(sgd.velocity) * sgd.momentum + direction * sgd.gain;
        at.put(sgd.velocity, velocity);
        direction = sgd.nesterov ? direction + velocity * sgd.momentum : velocity;
      }
      at.put(sgd.weights, weights - direction * sgd.rate);
    };
  });
}

}  // namespace millrace
