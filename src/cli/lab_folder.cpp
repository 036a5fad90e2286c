#include "cli/lab_folder.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>

#include <cstring>

#include "base/error.h"
#include "base/text.h"
#include "io/file.h"
#include "io/sha256.h"

namespace tokenyard {
namespace {

constexpr size_t kLargestLabFile = size_t{256} << 20;

}  // namespace

LabFolder::LabFolder(std::filesystem::path path, std::vector<std::string> products)
    : path_(std::move(path)), products_(std::move(products)) {
  const std::string name = printable(path_.string());
  std::error_code failure;
  create_directories(path_, failure);
  lock_ = http::Descriptor(::open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (lock_.get() < 0) {
    throw Error(fmt::format("cannot use {} as a folder: {}", name,
                            failure ? failure.message() : std::strerror(errno)),
                "choose another --out");
  }
  if (flock(lock_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
    throw Error("another process is at work in " + name, "wait for it, or choose another --out");
  if (!exists(path_ / kJournalName, failure)) check_nothing_is_lost();
  journal_ = std::make_unique<lab::Journal>(path_ / kJournalName, lab::Database::Access::kWrite);
}

void LabFolder::check_nothing_is_lost() {
  for (const std::string& name : products_) {
    std::error_code ignored;
    if (!exists(path_ / name, ignored)) continue;
    if (journal_ && journal_->fact("wrote " + sha256(read_file(path_ / name, kLargestLabFile))))
      continue;
    throw Error(printable((path_ / name).string()) +
                    " is not as this study wrote it, and would be replaced",
                "move it away, or choose another --out");
  }
}

void LabFolder::write(const std::map<std::string, std::string>& files) {
  check_nothing_is_lost();
  FileSet written;
  for (const auto& [name, bytes] : files) {
    if (bytes.empty()) continue;
    journal_->set_fact("wrote " + sha256(bytes), name);
    written.add(path_ / name, bytes);
  }
  written.commit();
  std::error_code ignored;
  for (const auto& [name, bytes] : files) {
    if (bytes.empty()) remove(path_ / name, ignored);
  }
}

}  // namespace tokenyard
