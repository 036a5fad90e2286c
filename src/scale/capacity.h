#pragma once

#include <cmath>
#include <string>
#include <string_view>

namespace tokenyard {

// What one replica of a large fleet serves within the objectives. Load is counted in such replicas.
struct ReplicaCapacity {
  // Either kind of token alone would fill a replica at this rate.
  double input_tokens_per_s = 0;
  double output_tokens_per_s = 0;

  // Chance bunches requests, so a load of L needs `spread` × √L more replicas.
  double spread = 0;
  double in_flight = 0;  // Requests on a full replica; 0 if unknown.

  bool known() const { return input_tokens_per_s > 0 && output_tokens_per_s > 0; }
  double load_of(double input_per_s, double output_per_s) const {
    return known() ? input_per_s / input_tokens_per_s + output_per_s / output_tokens_per_s : 0;
  }
  double replicas_for(double load) const { return load + spread * std::sqrt(load); }

  // "input=9000:output=1500[:spread=0.4][:in-flight=60]". Throws Error.
  static ReplicaCapacity parse(std::string_view text);
  std::string describe() const;  // What parse() reads.

  bool operator==(const ReplicaCapacity&) const = default;
};

}  // namespace tokenyard
