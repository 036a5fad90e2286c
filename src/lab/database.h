#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <variant>

struct sqlite3;
struct sqlite3_stmt;

namespace tokenyard::lab {

// A SQLite file, for one thread at a time. Failures throw Error.
class Database {
 public:
  enum class Access { kRead, kWrite };
  using Value = std::variant<int64_t, double, std::string_view>;

  class Row {
   public:
    explicit Row(sqlite3_stmt* statement) : statement_(statement) {}
    int64_t integer(int column) const;
    double number(int column) const;
    std::string text(int column) const;

   private:
    sqlite3_stmt* statement_;
  };

  Database(std::filesystem::path path, Access access);

  void script(const std::string& statements);
  void run(const char* statement, std::initializer_list<Value> values,
           const std::function<void(const Row&)>& on_row = {});
  int64_t integer(const char* query, std::initializer_list<Value> values = {});  // 0 with no row.

 private:
  void check(int status) const;

  std::filesystem::path path_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_;
};

}  // namespace tokenyard::lab
