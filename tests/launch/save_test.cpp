#include <map>

#include "io/file.h"
#include "launch/launch.h"
#include "support/support.h"

namespace tokenyard {
namespace {

namespace fs = std::filesystem;
using Contents = std::map<std::string, std::string>;
using testing::HasSubstr;

Contents visible_files(const fs::path& folder) {
  Contents files;
  for (const auto& entry : fs::directory_iterator(folder)) {
    const std::string name = entry.path().filename();
    if (!name.starts_with('.')) files[name] = read_file(entry.path(), 1000);
  }
  return files;
}

void save(const Contents& files, const fs::path& folder) {
  LaunchFiles launch;
  for (const auto& [name, text] : files) launch.files.push_back({name, text});
  save_launch_files(launch, folder);
}

TEST(SaveLaunchFiles, ReplacesAnEarlierPlanAndNothingElse) {
  const TempDir root;
  const fs::path folder = root.path() / "new/folder";
  save({{"README.md", "one"}, {"prefill.sh", "one"}}, folder);
  root.write("new/folder/router.sh", "mine");
  save({{"README.md", "two"}, {"serve.sh", "two"}}, folder);
  EXPECT_EQ(visible_files(folder),
            (Contents{{"README.md", "two"}, {"router.sh", "mine"}, {"serve.sh", "two"}}));

  const auto runs = [&](const char* name) {
    return (fs::status(folder / name).permissions() & fs::perms::owner_exec) != fs::perms::none;
  };
  EXPECT_TRUE(runs("serve.sh"));
  EXPECT_FALSE(runs("README.md"));
}

TEST(SaveLaunchFiles, ChangesNothingIfAUsersFileIsInTheWay) {
  const TempDir folder;
  folder.write("serve.sh", "mine");
  EXPECT_THAT(error_of([&] {
                save({{"README.md", "new"}, {"serve.sh", "new"}}, folder.path());
              }),
              HasSubstr("serve.sh is in the way"));
  EXPECT_EQ(visible_files(folder.path()), (Contents{{"serve.sh", "mine"}}));
}

TEST(SaveLaunchFiles, KeepsEditsAndLinks) {
  const TempDir folder;
  save({{"prefill.sh", "old"}}, folder.path());
  folder.write("prefill.sh", "edited");
  EXPECT_THAT(error_of([&] { save({{"serve.sh", "new"}}, folder.path()); }), HasSubstr("edited"));
  EXPECT_EQ(visible_files(folder.path()), (Contents{{"prefill.sh", "edited"}}));

  fs::remove(folder.path() / "prefill.sh");
  fs::create_symlink(folder.write("target", "old"), folder.path() / "prefill.sh");
  EXPECT_THAT(error_of([&] {
                save({{"prefill.sh", "new"}}, folder.path());
              }),
              HasSubstr("in the way"));
}

TEST(SaveLaunchFiles, NeedsAFolder) {
  const TempDir folder;
  EXPECT_THAT(error_of([&] {
                save({{"serve.sh", ""}}, folder.write("file", ""));
              }),
              HasSubstr("cannot create"));
}

}  // namespace
}  // namespace tokenyard
