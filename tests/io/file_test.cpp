#include "io/file.h"

#include "support/support.h"

namespace tokenyard {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

TEST(ReadFile, NamesTheCause) {
  const TempDir dir;
  EXPECT_THAT(error_of([&] { read_file(dir.path() / "absent", 10); }), HasSubstr("No such file"));
  EXPECT_THAT(error_of([&] { read_file(dir.path(), 10); }), HasSubstr("Is a directory"));
  EXPECT_THAT(error_of([&] { read_file("/dev/zero", 10); }), HasSubstr("limit of 10 bytes"));
}

TEST(AtomicFile, KeepsTheOldFileUntilCommitted) {
  const TempDir dir;
  const std::string path = dir.write("out", "old");
  {
    AtomicFile abandoned(path);
    abandoned.write("half");
  }
  EXPECT_EQ(read_file(path, 10), "old");
  AtomicFile file(path);
  file.write("new");
  file.commit();
  EXPECT_EQ(read_file(path, 10), "new");
  EXPECT_EQ(std::distance(fs::directory_iterator(dir.path()), {}), 1);
}

TEST(AtomicFile, WritesThroughLinksAndKeepsPermissions) {
  const TempDir dir;
  const std::string target = dir.write("target", "old");
  fs::permissions(target, fs::perms::owner_read | fs::perms::owner_write);
  fs::create_symlink(target, dir.path() / "link");
  AtomicFile file(dir.path() / "link");
  file.write("new");
  file.commit();
  EXPECT_EQ(read_file(target, 10), "new");
  EXPECT_EQ(fs::status(target).permissions(), fs::perms::owner_read | fs::perms::owner_write);
}

TEST(AtomicFile, ReportsAFullDisk) {
  AtomicFile file("/dev/full");
  file.write("bytes");
  EXPECT_THAT(error_of([&] { file.commit(); }), HasSubstr("No space left"));
}

}  // namespace
}  // namespace tokenyard
