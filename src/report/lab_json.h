// What the reports of the lab's subjects share.
#pragma once

#include "lab/journal.h"
#include "report/json_values.h"

namespace tokenyard {

inline Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

inline Json candidate_json(const lab::Candidate& candidate) {
  return {{"id", candidate.id},
          {"parent", candidate.parent ? Json(candidate.parent) : Json()},
          {"author", candidate.author},
          {"hypothesis", candidate.hypothesis},
          {"constants", candidate.artifact.constants}};
}

inline Json costs_json(const lab::Costs& costs) {
  return {{"experiments", costs.experiments},
          {"experiment_s", costs.experiment_seconds},
          {"calls", costs.calls},
          {"failed_calls", costs.failed_calls},
          {"prompt_tokens", costs.prompt_tokens},
          {"completion_tokens", costs.completion_tokens},
          {"call_s", costs.call_seconds}};
}

}  // namespace tokenyard
