#pragma once

#include <span>
#include <string>
#include <string_view>

namespace tokenyard {

struct RequestColumns;

// Where a command's results and remarks go: to a terminal, or to a caller in Python.
class Console {
 public:
  enum class Form { kText, kJson, kRequests };

  // While one lives, Ctrl-C waits for check_interrupt(), so that destructors can remove
  // half-written files. Make it before any of them.
  class Busy {
   public:
    explicit Busy(Console& console) : console_(console) { console_.set_busy(true); }
    Busy(const Busy&) = delete;
    Busy& operator=(const Busy&) = delete;
    ~Busy() { console_.set_busy(false); }

   private:
    Console& console_;
  };

  virtual ~Console() = default;

  // A command's result, in the forms that are wanted: see report/json.h and report/text.h.
  template <typename Subject>
  void report(const Subject& subject) {
    if (wants(Form::kJson)) print(Form::kJson, to_json(subject));
    if (wants(Form::kText)) print(Form::kText, to_text(subject));
  }

  virtual bool wants(Form form) const = 0;
  virtual void print(Form form, std::string_view text) = 0;  // Throws Error.
  virtual void keep(RequestColumns&& /*requests*/) {}        // Those of each run, in order.

  // These may be called on any thread.
  virtual void note(std::string_view text) = 0;
  virtual void progress(std::string_view /*text*/) {}
  void notes(std::span<const std::string> texts) {
    for (const std::string& text : texts) note(text);
  }

 private:
  virtual void set_busy(bool /*busy*/) {}
};

}  // namespace tokenyard
