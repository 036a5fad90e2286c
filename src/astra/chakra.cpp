// Field and enumeration numbers are those of Chakra's et_def.proto. Older readers take an attribute
// of any other type than they expect for 0, and know only data dependencies.

#include "astra/chakra.h"

#include <fmt/core.h>
#include <protozero/pbf_writer.hpp>

#include <algorithm>
#include <array>
#include <cmath>

namespace tokenyard::astra {
namespace {

using protozero::pbf_writer;

enum MetadataField { kVersion = 1, kMetadataAttribute = 2 };
enum NodeField { kId = 1, kName = 2, kType = 3, kDataDeps = 5, kMicros = 7, kAttribute = 10 };
enum AttributeField { kKey = 1, kInt32 = 7, kInt64 = 9, kUint64 = 13, kBool = 27, kString = 29 };

constexpr std::array kNodeTypes = {4, 7, 7, 5, 6};        // By Step::Kind.
constexpr std::array kCollectiveTypes = {0, 0, 2, 7, 6};  // By Collective.

// The writer ends its message when it goes out of scope.
pbf_writer attribute(pbf_writer& parent, const char* key, int field = kAttribute) {
  pbf_writer writer(parent, field);
  writer.add_string(kKey, key);
  return writer;
}

void append_delimited(const std::string& message, std::string& file) {
  protozero::add_varint_to_buffer(&file, message.size());
  file += message;
}

std::string node_name(const Step& step, const Workload& workload) {
  std::string name = step.layer == Step::kNone ? "" : workload.layers[step.layer].name + ":";
  name += step.label;
  if (step.message) name += fmt::format(":{}", name_of(step.message.collective));
  if (step.kind == Step::Kind::kSend) name += ":send";
  if (step.kind == Step::Kind::kReceive) name += ":receive";
  if (step.micro_batch != Step::kNone && workload.training.micro_batches > 1)
    name += fmt::format("#{}", step.micro_batch);
  return name;
}

// ASTRA-sim's roofline stalls on a node without operations, and skips one without bytes.
int64_t whole_count(double count) { return std::llround(std::clamp(count, 1.0, 9e18)); }

void add_network(const Step& step, const Group& group, int rank, GroupNumbers& groups,
                 pbf_writer& node) {
  attribute(node, "comm_size").add_int64(kInt64, step.message.bytes);
  if (step.message) {
    attribute(node, "comm_type")
        .add_int64(kInt64, kCollectiveTypes[static_cast<int>(step.message.collective)]);
    attribute(node, "pg_name").add_string(kString, std::to_string(groups.number(group)));
    return;
  }
  const int other = group.first == rank ? rank + group.stride : group.first;
  const bool sends = step.kind == Step::Kind::kSend;
  attribute(node, "comm_src").add_int32(kInt32, sends ? rank : other);
  attribute(node, "comm_dst").add_int32(kInt32, sends ? other : rank);
  attribute(node, "comm_tag").add_int32(kInt32, step.tag);
}

}  // namespace

std::string chakra_header() {
  std::string message;
  pbf_writer metadata(message);
  metadata.add_string(kVersion, "0.0.4");
  attribute(metadata, "schema", kMetadataAttribute).add_string(kString, "1.0.2-chakra.0.0.4");
  attribute(metadata, "generator", kMetadataAttribute).add_string(kString, "tokenyard");
  std::string file;
  append_delimited(message, file);
  return file;
}

std::string chakra_trace(const Workload& workload, const Program& program, int rank,
                         GroupNumbers& groups) {
  std::string file = chakra_header();
  std::string message;
  double owed_us = 0;  // What rounding has left over, so that many short steps add up rightly.
  for (size_t id = 0; id < program.size(); ++id) {
    const Step& step = program[id];
    message.clear();
    pbf_writer node(message);
    node.add_uint64(kId, id);
    node.add_string(kName, node_name(step, workload));
    node.add_enum(kType, kNodeTypes[static_cast<int>(step.kind)]);
    node.add_packed_uint64(kDataDeps, step.after.begin(), step.after.end());
    attribute(node, "is_cpu_op").add_bool(kBool, false);
    if (step.kind == Step::Kind::kCompute) {
      owed_us += step.work.seconds * 1e6;
      const int64_t micros = std::max<int64_t>(std::llround(owed_us), 0);
      owed_us -= micros;
      node.add_uint64(kMicros, micros);
      attribute(node, "num_ops").add_int64(kInt64, whole_count(step.work.flops));
      attribute(node, "tensor_size").add_uint64(kUint64, whole_count(step.work.memory_bytes));
    } else {
      add_network(step, group_of(step, rank, workload.training), rank, groups, node);
    }
    append_delimited(message, file);
  }
  return file;
}

}  // namespace tokenyard::astra
