#include "kernel/diagnostics.h"

#include <algorithm>
#include <array>
#include <vector>

#include "base/text.h"
#include "lab/conversation.h"

namespace tokenyard::kernel {
namespace {

constexpr size_t kMostLines = 10, kLongestLine = 300;

bool has(std::string_view text, std::string_view part) { return text.find(part) < text.size(); }

bool has_any(std::string_view text, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(parts, [&](std::string_view part) { return has(text, part); });
}

int64_t largest_before(std::string_view text, std::string_view unit) {
  int64_t largest = 0;
  for (size_t at = text.find(unit); at < text.size(); at = text.find(unit, at + 1)) {
    const std::string_view before = text.substr(0, at);
    largest = std::max(largest, parse_integer(before.substr(before.rfind(' ') + 1)).value_or(0));
  }
  return largest;
}

template <class Keeps>
std::string some_lines(std::string_view text, Keeps keeps) {
  std::vector<std::string> kept;
  for (const std::string_view line : split(text, '\n')) {
    std::string shown = lab::clipped(std::string(line), kLongestLine);
    if (kept.size() < kMostLines && !line.empty() && keeps(line) &&
        std::ranges::count(kept, shown) == 0)
      kept.push_back(std::move(shown));
  }
  return join(kept, "\n");
}

}  // namespace

Resources resources_in(std::string_view ptxas_output) {
  return {largest_before(ptxas_output, " registers"),
          largest_before(ptxas_output, " bytes spill stores"),
          largest_before(ptxas_output, " bytes smem")};
}

std::string errors_in(std::string_view compiler_output) {
  const std::string errors = some_lines(compiler_output, [](std::string_view line) {
    return has_any(line, {"error", "Error:", "undefined reference", "multiple definition",
                          "required from here", "of kernel.c"});
  });
  return errors.empty() ? some_lines(compiler_output, [](std::string_view) { return true; })
                        : errors;
}

std::string essence_of_log(std::string_view log) {
  if (!has(log, "AddressSanitizer")) return some_lines(log, [](std::string_view) { return true; });
  const auto after = [](std::string_view line, std::string_view mark) {
    return line.substr(line.find(mark) + mark.size());
  };
  std::string text;
  for (const std::string_view line : split(log, '\n')) {
    if (has(line, "ERROR: ")) {
      const std::string_view finding = after(line, "ERROR: ");
      text += finding.substr(0, finding.find(" on "));
      if (has(line, "use-after-poison")) text += " (outside its arrays)";
    }
    if (line.starts_with("READ") || line.starts_with("WRITE"))
      text += ", " + std::string(line.substr(0, line.find(" at ")));
    if (line.starts_with('#') && has(line, "kernel.cu:"))
      return text + ", at line " + std::string(after(line, "kernel.cu:"));
  }
  return text;
}

std::optional<std::string> library_in(std::string_view dependencies) {
  for (const std::string_view line : split(dependencies, '\n')) {
    for (const std::string_view path : split(line, ' ')) {
      const std::string file = lower(path.substr(path.rfind('/') + 1));
      if (has_any(file, {"blas", "blis", "lapack", "dnnl", "mkl", "cudnn"}) ||
          has_any(path, {"/Eigen/", "/armadillo", "/ublas/", "/hwy/contrib/", "/cub/device/",
                         "/gemm/device/", "/gemm/kernel/", "/gemm/collective/"})) {
        return std::string(path);
      }
    }
  }
  return std::nullopt;
}

std::optional<std::string> unemulated_in(std::string_view ptx) {
  constexpr std::array kFamilies = {"wgmma.",          "wmma.",       "mma.",      "mbarrier.",
                                    "cp.async.bulk",   "cp.reduce",   "stmatrix.", "movmatrix.",
                                    "barrier.cluster", "bar.arrive",  "mapa.",     "elect.",
                                    "redux.",          "setmaxnreg.", "tcgen05.",  "tex."};
  constexpr std::array kEmulated = {"mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32",
                                    "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32"};
  constexpr std::string_view kBetween = " \t\n;{}";
  for (size_t at = 0; (at = ptx.find_first_not_of(kBetween, at)) < ptx.size();) {
    const std::string_view word = ptx.substr(at, ptx.find_first_of(kBetween, at) - at);
    const auto begins = [&](const char* start) { return word.starts_with(start); };
    if (std::ranges::any_of(kFamilies, begins) && std::ranges::none_of(kEmulated, begins))
      return std::string(word);
    at += word.size();
    if (word == "bar.sync" && !trim(ptx.substr(at)).starts_with("0;")) return "a named barrier";
  }
  return std::nullopt;
}

}  // namespace tokenyard::kernel
