#pragma once

#include <cmath>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace tokenyard::lab {

// A constant that a source declares for tuning.
struct Knob {
  std::string name;
  double value = 0;
  double low = 0;
  double high = 0;
  bool whole = false;
  bool logarithmic = false;
};

using Constants = std::map<std::string, double>;

struct Artifact {
  std::string source;
  Constants constants;  // Those that differ from the source's own.

  bool operator==(const Artifact&) const = default;
};

struct Result {
  double loss = HUGE_VAL;  // Lower is better.
  std::string summary;     // A line that quotes no code, since a supervisor reads it.
  std::string fault;       // In full, if it could not be measured.
};

// What the lab improves. It measures on training data alone: what is held out is not the lab's to
// see. Every method is thread-safe.
class Subject {
 public:
  virtual ~Subject() = default;

  virtual std::string brief() const = 0;      // The task, in a few lines.
  virtual std::string interface() const = 0;  // All that the writer of a source must know.
  virtual std::vector<std::string> queries() const = 0;

  // It changes with anything that would change a result, which outdates those in a journal.
  virtual std::string fingerprint() const = 0;

  // These two throw Error if the source does not build or run.
  virtual std::vector<Knob> knobs(const std::string& source) = 0;
  virtual std::string query(const Artifact& artifact, std::string_view name) = 0;

  // The form that a reader is shown, and so that a patch applies to.
  virtual Artifact as_read(const Artifact& artifact) const { return artifact; }

  virtual Result measure(const Artifact& artifact, int threads) = 0;
};

}  // namespace tokenyard::lab
