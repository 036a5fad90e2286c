#include "kernel/harness.h"

#include <fmt/format.h>

#include <sstream>

#include "base/text.h"
#include "kernel/shipped.h"

namespace tokenyard::kernel {
namespace {

using Kind = Array::Kind;

std::string pointer_type(const Array& array) {
  const char* value = array.kind == Kind::kInt ? "int" : array.kind == Kind::kFloat ? "float" : "T";
  return fmt::format("{}{}*{}", array.draw.empty() ? "" : "const ", value,
                     array.kind == Kind::kList ? " const*" : "");
}

std::string task_header(const Task& task) {
  const std::string type = task.dtype == "f32"   ? "float"
                           : task.dtype == "f16" ? "cutlass::half_t"
                           : task.is_cuda()      ? "cutlass::bfloat16_t"
                                                 : "Bf16";
  const char* includes = task.is_cuda()
                             ? "#include <cuda_runtime.h>\n#include <cutlass/numeric_types.h>"
                             : "#include \"simd.h\"";
  return fmt::format("#pragma once\n\n{}\n\nusing T = {};\n{}\n\n{};\n", includes, type,
                     task.definitions, declaration_of(task));
}

// What a library's caller must know of a task, before it passes sizes and arrays.
std::string signature_of(const Task& task) {
  std::vector<std::string> names;
  for (const Array& array : task.arrays) names.push_back(array.name);
  return fmt::format("1 {} {} {}", task.dtype, join(task.sizes, ","), join(names, ","));
}

std::string entry_source(const Task& task) {
  std::vector<std::string> arguments;
  for (size_t i = 0; i < task.sizes.size(); ++i) arguments.push_back(fmt::format("sizes[{}]", i));
  for (size_t i = 0; i < task.arrays.size(); ++i)
    arguments.push_back(
        fmt::format("static_cast<{}>(arrays[{}])", pointer_type(task.arrays[i]), i));
  arguments.emplace_back(task.is_cuda() ? "static_cast<cudaStream_t>(stream)" : "threads");
  return fmt::format(R"(#include "call.h"
#include "task.h"

const char* ty_kernel_signature() {{ return "{}"; }}

void ty_kernel_run(const int64_t* sizes, void* const* arrays, int threads, void* stream) {{
  kernel({});
}}
)",
                     signature_of(task), join(arguments, ",\n         "));
}

std::string problem_source(const Task& task) {
  std::vector<std::string> sizes, arrays, inputs, edges;
  for (size_t i = 0; i < task.sizes.size(); ++i)
    sizes.push_back(fmt::format("{} = ty_sizes[{}]", task.sizes[i], i));
  for (const Array& array : task.arrays) {
    std::vector<std::string> dimensions;
    for (const Product& each : array.dimensions) dimensions.push_back(each.text);
    const char* type = array.kind == Kind::kInt                            ? "Int"
                       : array.kind == Kind::kFloat || task.dtype == "f32" ? "F32"
                       : task.dtype == "f16"                               ? "F16"
                                                                           : "Bf16";
    const std::string draw = fmt::format(
        "[](const Sizes& ty_sizes, int64_t i, int64_t ty_end, float* ty_values) {{\n"
        "        TY_SIZES;\n        for (; i < ty_end; ++i) ty_values[i] = {};\n      }}",
        array.draw);
    arrays.push_back(fmt::format(
        "{{\"{}\", Type::k{}, {},\n"
        "      [](const Sizes& ty_sizes) {{ TY_SIZES; return Dimensions{{{}}}; }},\n      {}}}",
        array.name, type, array.kind == Kind::kList, join(dimensions, ", "),
        array.draw.empty() ? "nullptr" : draw));
    if (array.draw.empty()) continue;
    inputs.push_back(fmt::format("  const Input<{}> {}{{ty_inputs[{}]}};\n",
                                 array.kind == Kind::kInt ? "int64_t" : "double", array.name,
                                 inputs.size()));
  }
  for (const Shape& edge : task.edges)
    edges.push_back(fmt::format("{{{}}}", fmt::join(edge, ", ")));
  return fmt::format(R"(#include "problem.h"

#define TY_SIZES [[maybe_unused]] const int64_t {}
{}

namespace harness {{

const Problem& problem() {{
  static const Problem task{{
    {}, {}, {{"{}"}}, {{{}}}, {{{}}},
    {{{}}},
    [](const Sizes& ty_sizes, const float* const* ty_inputs, int64_t row, double* {}) {{
  TY_SIZES;
{}#line 1 "reference"
{}
    }}}};
  return task;
}}

}}  // namespace harness
)",
                     join(sizes, ", "), task.definitions, task.is_cuda(), task.tolerance,
                     join(task.sizes, "\", \""), fmt::join(task.shape, ", "), join(edges, ", "),
                     join(arrays, ",\n     "), task.arrays.back().name, join(inputs, ""),
                     task.reference);
}

std::string peers_source(const Task& task) {
  std::vector<std::string> names = task.sizes;
  for (const Array& array : task.arrays) names.push_back(array.name);
  std::string text = fmt::format("IS_CUDA = {}\nSIZES = {}\n", task.is_cuda() ? "True" : "False",
                                 task.sizes.size());
  for (const auto& [library, code] : task.peers) {
    text += fmt::format("\n\ndef with_{0}({0}, {1}):\n", library, join(names, ", "));
    std::istringstream lines(code);
    for (std::string line; std::getline(lines, line);) text += "    " + line + "\n";
  }
  return text;
}

}  // namespace

std::string declaration_of(const Task& task) {
  std::vector<std::string> parameters;
  for (const std::string& size : task.sizes) parameters.push_back("int " + size);
  for (const Array& array : task.arrays)
    parameters.push_back(pointer_type(array) + " " + array.name);
  parameters.emplace_back(task.is_cuda() ? "cudaStream_t stream" : "int threads");
  return fmt::format("void kernel({})", join(parameters, ", "));
}

Files harness_for(const Task& task, const std::string& arch) {
  Files files = {{"task.mk", fmt::format("TARGET := {}\nARCH ?= {}\n", task.target, arch)},
                 {"task.h", task_header(task)},
                 {"task.cpp", problem_source(task)},
                 {"entry.cpp", entry_source(task)},
                 {"peers.py", peers_source(task)}};
  for (const auto& [name, text] : kernel_harness()) {
    const bool is_for_cuda = name.starts_with("emulat") || name == "cuda.cpp";
    const bool is_for_cpu = name == "simd.h" || name == "cpu.cpp";
    if (!(task.is_cuda() ? is_for_cpu : is_for_cuda)) files.emplace(name, text);
  }
  return files;
}

}  // namespace tokenyard::kernel
