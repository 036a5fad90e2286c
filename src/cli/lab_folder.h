#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "http/descriptor.h"
#include "lab/journal.h"

namespace tokenyard {

// The folder of --out: a journal, and the files that are concluded from it. One process has it open
// at a time, and a file that the user has changed is never replaced. Failures throw Error.
class LabFolder {
 public:
  static constexpr const char* kJournalName = "journal.db";

  // `products` are all the files that may be written.
  LabFolder(std::filesystem::path path, std::vector<std::string> products);

  const std::filesystem::path& path() const { return path_; }
  lab::Journal& journal() { return *journal_; }

  void check_nothing_is_lost();
  void write(const std::map<std::string, std::string>& files);  // An empty one is removed.

 private:
  std::filesystem::path path_;
  std::vector<std::string> products_;
  http::Descriptor lock_;
  std::unique_ptr<lab::Journal> journal_;
};

}  // namespace tokenyard
