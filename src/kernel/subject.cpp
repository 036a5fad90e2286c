#include "kernel/subject.h"

#include <fmt/core.h>

#include "base/text.h"
#include "io/format.h"
#include "io/sha256.h"
#include "kernel/knobs.h"
#include "kernel/shipped.h"
#include "sandbox/compiler.h"

namespace tokenyard::kernel {
namespace {

std::string guide(const std::string& name) { return text_in(kernel_guides(), name).value_or(""); }

std::string summary_of(const Examination& found, double against) {
  const Finding& own = found.kernel;
  std::string text = own.is_right() && own.ms > 0 ? rounded(own.ms) + " ms" : own.verdict;
  if (against > 0) text += fmt::format(", {:.2f} times the speed of the start", against / own.ms);
  if (const auto& used = found.resources)
    text += fmt::format(", {} registers, {} bytes spilled", used->registers, used->spill_bytes);
  return text;
}

}  // namespace

std::string fault_of(const Finding& finding) {
  const std::string log = essence_of_log(finding.log);
  return finding.reason + (log.empty() ? "" : "\n" + log);
}

KernelSubject::KernelSubject(Task task, Machine machine)
    : workshop_(std::move(task), std::move(machine)) {
  const std::vector<std::string> starts = usual_starts();
  if (!starts.empty()) yardstick_ = start(starts.front());
}

std::vector<std::string> KernelSubject::usual_starts() const {
  std::vector<std::string> names = task().starts;
  std::erase_if(names, [&](const std::string& name) {
    return name.ends_with("_sm90a") && machine().arch != "90a";
  });
  return names;
}

std::string KernelSubject::start(const std::string& name) const {
  if (name.find_first_of("./") != std::string::npos) return read_c_file(name);
  const auto shipped = task().is_cuda() ? cuda_kernels() : cpu_kernels();
  if (const auto text = text_in(shipped, name)) return *text;
  throw Error("there is no starting kernel " + quote(name), suggest(name, names_in(shipped)));
}

std::string KernelSubject::brief() const {
  std::vector<std::string> arrays;
  for (const Array& array : task().arrays) {
    std::vector<std::string> dimensions;
    for (const Product& each : array.dimensions) dimensions.push_back(each.text);
    arrays.push_back(fmt::format("{}[{}]{}", array.name, join(dimensions, ", "),
                                 array.kind == Array::Kind::kList ? " as a list of pointers" : ""));
  }
  std::string multiples;
  for (size_t i = 0; i < task().sizes.size(); ++i) {
    if (task().multiples[i] > 1)
      multiples += fmt::format(" {} is a multiple of {}.", task().sizes[i], task().multiples[i]);
  }
  const std::string device = task().is_cuda() ? "sm_" + machine().arch
                                              : fmt::format("{} with {}", machine().device,
                                                            count_of(machine().threads, "thread"));
  return fmt::format("The task: {} Its arrays are {}. T is {}.{} It is to be fast at {}, on {}.",
                     task().summary, join(arrays, ", "), task().dtype, multiples,
                     task().describe(task().shape), device);
}

std::string KernelSubject::interface() const {
  const std::string& output = task().arrays.back().name;
  return fmt::format(
      "{}{}task.h has:\n{}{};\nThe reference computes row `row` of {} into a zeroed array of "
      "doubles, also called {}, "
      "which holds that row alone:\n{}\nThe relative error may be {}.",
      guide(task().target), guide("rules"),
      task().definitions.empty() ? "" : task().definitions + "\n", declaration_of(task()), output,
      output, trim(task().reference), task().tolerance);
}

std::vector<std::string> KernelSubject::advice() const {
  const std::string text = guide(task().target + "-" + task().category);
  const std::vector<std::string_view> lines = split(trim(text), '\n');
  return {lines.begin(), lines.end()};
}

std::string KernelSubject::fingerprint() const {
  const Machine& on = machine();
  std::string all = fmt::format("{} {} {} {} {} {}", on.device, on.threads, on.seconds_for_call,
                                on.memory_mib, join(on.make_variables, " "), yardstick_);
  for (const auto& [name, text] : harness()) all += name + text;
  return sha256(all);
}

std::vector<lab::Knob> KernelSubject::knobs(const std::string& source) {
  std::vector<lab::Knob> all;
  for (const Choice& each : choices_in(source)) {
    all.push_back({each.name, static_cast<double>(each.value),
                   static_cast<double>(each.values.front()),
                   static_cast<double>(each.values.back()), true});
  }
  return all;
}

std::string KernelSubject::query(const lab::Artifact& artifact, std::string_view /*name*/) {
  const std::lock_guard lock(mutex_);
  return workshop_.profile(text_of(artifact));
}

lab::Artifact KernelSubject::as_read(const lab::Artifact& artifact) const {
  return {text_of(artifact)};
}

lab::Result KernelSubject::measure(const lab::Artifact& artifact, int /*threads*/) {
  const std::lock_guard lock(mutex_);
  const std::string source = text_of(artifact);
  const Examination found = workshop_.examine(source, yardstick_fails_ ? "" : yardstick_);
  const Finding& own = found.kernel;
  if (!own.is_right())
    return {own.verdict == "not checked" ? kUnchecked : HUGE_VAL, summary_of(found, 0),
            fault_of(own)};
  if (machine().is_emulated)
    return {static_cast<double>(found.resources.value_or(Resources()).spill_bytes),
            summary_of(found, 0)};
  if (found.others.empty()) return {source == yardstick_ ? 1 : own.ms, summary_of(found, 0)};
  const Finding& start = found.others.front();
  if (start.is_right()) return {own.ms / start.ms, summary_of(found, start.ms)};
  // All losses must have one unit, so time alone counts only if the yardstick always fails.
  yardstick_fails_ = !workshop_.examine(yardstick_, "").kernel.is_right();
  if (yardstick_fails_) return {own.ms, summary_of(found, 0)};
  return {HUGE_VAL, "not compared", "the starting kernel failed beside it: " + start.reason};
}

Examination KernelSubject::certify(const lab::Artifact& artifact) {
  const std::lock_guard lock(mutex_);
  return workshop_.certify(text_of(artifact), yardstick_);
}

}  // namespace tokenyard::kernel
