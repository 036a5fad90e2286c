#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "support/support.h"

namespace tokenyard {

// A reader of users' files, with what it takes to fuzz it. unit_tests gives each its seeds and a
// few mutations, and `./dev fuzz` gives it to libFuzzer. To add one, in any file of this folder:
//
//   const FuzzRegistration kPoem({"poem", fuzz_poem, {"src/poem"}});
struct FuzzTarget {
  std::string name;

  // Reads `bytes`, by way of `dir` if it needs a file, and checks the result with TY_CHECK. It must
  // not reach the network.
  void (*read)(std::string_view bytes, const TempDir& dir);

  // The reader's files or folders in the checkout. Their string literals are its dictionary.
  std::vector<std::string> sources;

  // Makes the seeds, where they are not just the files of tests/fuzz/seeds/NAME.
  std::vector<std::string> (*make_seeds)() = nullptr;

  // The Error that `read` throws, if any. Throws std::logic_error if that is unfit to be shown.
  std::optional<Error> refusal(std::string_view bytes, const TempDir& dir) const;

  std::vector<std::string> seeds() const;  // Small inputs, all of which `read` accepts.
  std::vector<std::string> dictionary() const;
};

struct FuzzRegistration {
  explicit FuzzRegistration(FuzzTarget target);
};

const std::vector<FuzzTarget>& fuzz_targets();

// The bytes of these files of the checkout, and of the files in these folders, in a fixed order.
std::vector<std::string> checkout_files(const std::vector<std::string>& paths);

}  // namespace tokenyard
