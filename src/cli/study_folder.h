#pragma once

#include <filesystem>
#include <optional>

#include "cli/command.h"
#include "cli/lab_folder.h"
#include "lab/bench.h"
#include "lab/chat.h"
#include "report/design.h"

namespace tokenyard {

// The work on one policy.
class StudyFolder {
 public:
  // Begins a study, or goes on with the same one. Throws Error.
  StudyFolder(Settings settings, const std::optional<lab::Endpoint>& endpoint, lab::Budget budget,
              Console& console);

  design::Study& study() { return *study_; }
  lab::Bench& bench() { return *bench_; }

  // Judges all of the journal's candidates, and writes the policy and the reports.
  DesignReport conclude(std::vector<std::string> endings);

 private:
  void check_same_question();
  void read_intent(const std::optional<lab::Endpoint>& endpoint, lab::Budget& budget,
                   design::Question& question);

  Settings settings_;
  std::filesystem::path path_;
  std::optional<LabFolder> folder_;
  lab::Journal* journal_ = nullptr;
  std::unique_ptr<design::Study> study_;
  std::unique_ptr<lab::Bench> bench_;
};

// Adds the flags of a journal's study, where `settings` has none. Its goal needs no model.
void recall_question(lab::Journal& journal, Settings& settings);

}  // namespace tokenyard
