#include "sandbox/compiler.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cstdlib>

#include "base/text.h"
#include "io/embedded.h"
#include "io/environment.h"
#include "io/file.h"
#include "io/json.h"
#include "io/process.h"
#include "io/scratch_folder.h"
#include "io/unicode.h"
#include "sandbox/module.h"

namespace tokenyard {

std::span<const EmbeddedFile> support_sources();

namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxSourceBytes = 4 << 20;
constexpr Nanos kCompileLimit = 30 * kSecond;
constexpr size_t kMaxMessageLines = 40;
constexpr const char* kCompilerHint =
    "install the packages clang and lld, or use a .wasm file that was compiled elsewhere";

// The features are named, so that every clang makes the same kind of module. With the stack first,
// its overflow traps instead of running into the data.
std::vector<std::string> compiler_flags() {
  return {"--target=wasm32",
          "-std=gnu11",
          "-O3",
          "-mcpu=mvp",
          "-mbulk-memory",
          "-mnontrapping-fptoint",
          "-msign-ext",
          "-ffp-contract=off",
          "-ffreestanding",
          "-nostdlib",
          "-nostdlibinc",
          "-Wall",
          "-Werror=implicit-function-declaration",
          "-ferror-limit=5",
          "-fno-color-diagnostics",
          "-fno-crash-diagnostics",
          "-Wl,--no-entry,--strip-all,--stack-first",
          fmt::format("-Wl,-z,stack-size={}", WasmInstance::kMaxStackBytes)};
}

std::string find_clang() {
  if (const auto given = environment("TOKENYARD_CLANG")) {
    if (const auto found = find_program(*given)) return *found;
    throw MachineFault(fmt::format("TOKENYARD_CLANG is {}, which is no program", quote(*given)),
                       kCompilerHint);
  }
  if (const auto found = find_program("clang")) return *found;
  for (int version = 30; version >= 14; --version) {
    if (const auto found = find_program(fmt::format("clang-{}", version))) return *found;
  }
  throw MachineFault("compiling C needs clang, which is not installed", kCompilerHint);
}

// A view of the files in which there are only the workshop and clang's headers. Otherwise a source
// could have a secret quoted in an error, for its author to read. Assembly could include one too.
std::vector<std::string> sealing_flags(const std::string& clang, const ScratchFolder& shop) {
  const ProcessResult asked =
      run_process(std::vector<std::string>{clang, "-print-resource-dir"}, kCompileLimit);
  nlohmann::json roots;
  for (const std::string& folder : {std::string(trim(asked.output)) + "/include", shop / "include",
                                    shop / "own", shop / "a/b"}) {
    roots.push_back({{"name", folder}, {"type", "directory-remap"}, {"external-contents", folder}});
  }
  const nlohmann::json overlay = {{"version", 0}, {"fallthrough", false}, {"roots", roots}};
  const std::string text = json_text(overlay);
  return {"-fno-gnu-inline-asm", "-ivfsoverlay", shop.write("overlay.json", text)};
}

// Has clang's messages name the user's file, though it reads our copy.
std::string line_directive(const fs::path& path) {
  std::string name;
  for (const unsigned char c : path.string()) name += fmt::format("\\{:03o}", c);
  return fmt::format("#line 1 \"{}\"\n", name);
}

std::string tidy_messages(std::string output, const std::string& our_headers) {
  for (size_t at = 0; (at = output.find(our_headers, at)) != std::string::npos;) {
    output.erase(at, our_headers.size());
  }
  std::vector<std::string> lines;
  for (std::string_view rest = output; !rest.empty();) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(rest.size(), line.size() + 1));
    if (line.find("linker command failed") != std::string_view::npos) continue;
    lines.push_back(lines.size() < kMaxMessageLines ? printable(line.substr(0, 400)) : "...");
    if (lines.size() > kMaxMessageLines) break;
  }
  return join(lines, "\n");
}

// The files of a rule for make, which is how clang lists what it read.
std::vector<std::string> prerequisites(std::string_view rule) {
  std::vector<std::string> files(1);
  for (size_t i = rule.find(':') + 1; i < rule.size(); ++i) {
    const std::string_view pair = rule.substr(i, 2);
    if (pair == "\\ " || pair == "\\#" || pair == "$$") {
      files.back() += rule[++i];
    } else if (pair == "\\\n" || rule[i] == ' ' || rule[i] == '\n') {
      files.emplace_back();
    } else {
      files.back() += rule[i];
    }
  }
  std::erase(files, "");
  return files;
}

[[noreturn]] void refuse_source(const ProcessResult& result, const std::string& messages) {
  const auto says = [&](const char* text) { return messages.find(text) != std::string::npos; };
  if (result.timed_out) {
    throw Error(fmt::format("clang did not finish in {} s", kCompileLimit / kSecond),
                "look for macros or includes that expand without end");
  }
  if (says("wasm-ld") && says("unable to execute command")) {
    throw MachineFault("compiling C needs wasm-ld, which is not installed", kCompilerHint);
  }
  if (says("IO failure on output stream") || says("wasm-ld: error: failed to write"))
    throw MachineFault("clang cannot write its output", "set TMPDIR to a folder with room");
  const bool wants_libc = says("file not found") || says("undefined symbol") || says("implicit") ||
                          says("undeclared f");
  throw Error("it does not compile:\n" + messages,
              wants_libc ? "there is no C library: only <stdint.h>, <stddef.h>, <stdbool.h>, "
                           "<float.h>, <limits.h> and builtins such as __builtin_sqrt"
                         : "fix the first of these errors");
}

}  // namespace

std::string read_c_file(const fs::path& path) {
  std::string text = read_file(path, kMaxSourceBytes);
  if (text.starts_with(std::string_view("\0asm", 4))) {
    throw Error(printable(path.string()) + " is WebAssembly, not C", "end its name with .wasm");
  }
  if (auto decoder = Utf16Decoder::detect(text)) text = std::string(decoder->decode(text));
  if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
  if (text.find('\0') != std::string::npos) {
    throw Error(printable(path.string()) + " is not text", "save the C source as UTF-8");
  }
  return text;
}

std::string compiler_recipe() {
  return join(compiler_flags(), " ") + std::string(support_sources().front().text);
}

Compilation compile_c(const CSource& source) {
  std::vector<std::string> words = compiler_flags();
  words.insert(words.begin(), find_clang());
  for (const std::string& name : source.exports) words.push_back("-Wl,--export-if-defined=" + name);
  const ScratchFolder shop;
  for (const auto& [name, text] : source.headers) shop.write("include/" + name, text);
  std::error_code ignored;
  if (source.sealed) {
    std::ranges::move(sealing_flags(find_clang(), shop), std::back_inserter(words));
  } else if (const fs::path folder = fs::absolute(source.path).parent_path();
             fs::is_directory(folder, ignored)) {
    words.insert(words.end(), {"-iquote", folder});
  }
  // The user's file comes last, as each overwrites the list of what was read.
  words.insert(words.end(),
               {"-I", shop / "include", "-MMD", "-MT", "module", "-MF", shop / "read", "-o",
                shop / "module.wasm", shop.write("own/support.c", support_sources().front().text),
                shop.write("a/b/source.c", line_directive(source.path) + source.text + "\n")});
  const ProcessResult result = run_process(words, kCompileLimit);
  Compilation compiled{.warnings = tidy_messages(result.output, shop / "include/")};
  if (!result.succeeded) refuse_source(result, compiled.warnings);
  if (fs::file_size(shop / "module.wasm", ignored) > WasmModule::kMaxBytes) {
    throw Error(
        fmt::format("clang made no module within the limit of {} bytes", WasmModule::kMaxBytes),
        "shrink its tables of data");
  }
  compiled.module = read_file(shop / "module.wasm", WasmModule::kMaxBytes);
  for (const std::string& file : prerequisites(read_file(shop / "read", kMaxSourceBytes))) {
    if (!file.starts_with(shop / "")) compiled.includes.emplace_back(file);
  }
  return compiled;
}

}  // namespace tokenyard
