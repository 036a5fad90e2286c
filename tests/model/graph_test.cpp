#include "model/graph.h"

#include <gtest/gtest.h>

namespace tokenyard {
namespace {

using Kind = Operator::Kind;

TEST(Graph, LayersStartAtOperatorsThatMultiplyOrLookUpWeights) {
  Graph graph;
  graph.weights = {{.parameters = 100}, {.parameters = 10}, {.parameters = 1}};
  graph.operators = {{.kind = Kind::kView},
                     {.kind = Kind::kLookup, .weights = {0}},
                     {.kind = Kind::kElementwise, .weights = {1}},
                     {.kind = Kind::kLookup},
                     {.kind = Kind::kProduct, .weights = {0, 2}, .flops = 5, .repeats = 3},
                     {.kind = Kind::kUnknown},
                     {.kind = Kind::kAttention, .flops = 7}};
  const std::vector<GraphLayer> layers = layers_of(graph);
  const auto fields = [&](int i) {
    const GraphLayer& layer = layers.at(i);
    return std::vector<double>{1.0 * layer.begin, 1.0 * layer.main, 1.0 * layer.end,
                               static_cast<double>(layer.parameters), layer.flops};
  };
  ASSERT_EQ(layers.size(), 3);
  EXPECT_EQ(fields(0), (std::vector<double>{0, 1, 4, 110, 0}));
  EXPECT_EQ(fields(1), (std::vector<double>{4, 4, 6, 1, 15}));  // The tied weight counts once.
  EXPECT_EQ(fields(2), (std::vector<double>{6, 6, 7, 0, 7}));
  EXPECT_EQ(graph.forward_flops(), 22);
}

TEST(Graph, LightOperatorsAloneAreOneLayer) {
  Graph graph;
  EXPECT_TRUE(layers_of(graph).empty());
  graph.operators.resize(3);
  ASSERT_EQ(layers_of(graph).size(), 1);
  EXPECT_EQ(layers_of(graph)[0].end, 3);
}

}  // namespace
}  // namespace tokenyard
