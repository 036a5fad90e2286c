#include "lab/journal.h"

#include "support/support.h"

namespace tokenyard::lab {
namespace {

using enum Database::Access;
using testing::HasSubstr;

TEST(LabJournal, KeepsAnyTextAndAddsNothingTwice) {
  const TempDir dir;
  const std::string text("'); DROP TABLE candidates; --\0\xff\n", 32);
  const Artifact artifact{text, {{"a", 0.1}, {"b", 1e-300}}};
  for (int run = 0; run < 2; ++run) {
    Journal journal(dir.path() / "file:j.db?mode=memory", kWrite);
    EXPECT_EQ(journal.add(Candidate{{artifact, text, "me"}, 0, 2, {HUGE_VAL, "none", text}}), 1);
    journal.record(artifact, "then", {0.1 + 0.2, "fine"}, 1.5);
    journal.add(Remark{2, 1, "analyst", text});
  }
  Journal journal(dir.path() / "file:j.db?mode=memory", kRead);
  const std::vector<Candidate> all = journal.candidates();
  ASSERT_EQ(all.size(), 1);
  EXPECT_EQ(all[0].artifact, artifact);
  EXPECT_EQ(all[0].hypothesis, text);
  EXPECT_EQ(all[0].result.loss, HUGE_VAL);
  EXPECT_EQ(journal.recall(artifact, "then").value().loss, 0.1 + 0.2);
  EXPECT_FALSE(journal.recall(artifact, "now"));
  EXPECT_EQ(journal.remarks().size(), 1);
  EXPECT_EQ(journal.costs().experiment_seconds, 1.5);
}

TEST(LabJournal, RefusesWhatIsNoJournalAndLeavesItAlone) {
  const TempDir dir;
  const auto refusal = [](const std::filesystem::path& path, Database::Access access) {
    return error_of([&] { const Journal journal(path, access); });
  };
  EXPECT_THAT(refusal(dir.write("text.db", std::string(200, 'x')), kWrite),
              HasSubstr("not a database"));
  EXPECT_THAT(refusal(dir.path() / "absent.db", kRead), HasSubstr("absent.db"));
  EXPECT_FALSE(exists(dir.path() / "absent.db"));

  Database(dir.path() / "other.db", kWrite).script("CREATE TABLE theirs (x)");
  EXPECT_THAT(refusal(dir.path() / "other.db", kWrite), HasSubstr("not a journal"));
  EXPECT_EQ(Database(dir.path() / "other.db", kRead).integer("SELECT count(*) FROM sqlite_master"),
            1);

  Journal(dir.path() / "new.db", kWrite).set_fact("a", "b");
  Database(dir.path() / "new.db", kWrite).script("PRAGMA user_version = 2");
  EXPECT_THAT(refusal(dir.path() / "new.db", kWrite), HasSubstr("newer"));
}

}  // namespace
}  // namespace tokenyard::lab
