#include "calibrate/freedoms.h"

#include <algorithm>

namespace tokenyard {
namespace {

using enum CoefficientInfo::Kind;
using Kinds = std::vector<CoefficientInfo::Kind>;

const Kinds timed = {kMatmul, kAttention, kCollective};
const Kinds untimed = {kOperator, kEngine};
const Kinds all = {kMatmul, kAttention, kCollective, kOperator, kEngine};

// Rows of a table are far from independent, so each counts for little.
constexpr Observation::Times kKernelNoise = {0.25, 0};

constexpr double kUsualMiss = 0.3;

}  // namespace

Freedom shared_kernel_freedom() {
  return {{{timed, {}, 1.5},
           {timed, {"family"}, 0.5},
           {timed, {"gpu"}, 0.2},
           {timed, {"engine"}, 0.3},
           {timed, {"family", "engine"}, 0.4},
           {{kMatmul}, {"type"}, 1},
           {{kMatmul}, {"family", "type"}, 0.5},
           {{kMatmul}, {"family", "engine", "type"}, 0.4},
           {{kAttention}, {"cache"}, 1},
           {{kAttention}, {"family", "cache"}, 0.5},
           {{kAttention}, {"family", "engine", "cache"}, 0.8}},
          kKernelNoise};
}

Freedom shared_run_freedom() {
  return {{{timed, {}, 0.6},
           {timed, {"family"}, 0.3},
           {timed, {"engine"}, 0.3},
           {timed, {"family", "engine"}, 0.3},
           {timed, {"release"}, 0.3},
           {{kMatmul}, {"type"}, 0.5},
           {{kMatmul}, {"family", "engine", "type"}, 0.5},
           {untimed, {}, 1},
           {untimed, {"engine"}, 0.7},
           {untimed, {"family"}, 0.3},
           {untimed, {"family", "engine"}, 0.4},
           {untimed, {"gpu", "engine"}, 0.3},
           {untimed, {"release"}, 0.8},
           {{kEngine}, {"gpu", "release"}, 0.5}},
          {0.07, 0.15},
          {0.035, 0.06}};
}

Freedom own_kernel_freedom() {
  return {{{timed, {"gpu"}, 1},
           {{kMatmul}, {"gpu", "type"}, 0.7},
           {{kAttention}, {"gpu", "cache"}, 0.7}},
          kKernelNoise};
}

// A prior that is far off, as for a CPU or an engine that it has never seen, earns less trust.
Freedom own_run_freedom(double prior_miss) {
  const double looseness = std::max(prior_miss / kUsualMiss, 1.0);
  return {.levels = {{all, {"gpu"}, 0.6 * looseness},
                     {all, {"gpu", "engine"}, 0.4},
                     {{kMatmul}, {"gpu", "type"}, 0.3}},
          .noise = {0.04, 0.12},
          .one_client_noise = {{0.04, 0.04}}};
}

}  // namespace tokenyard
