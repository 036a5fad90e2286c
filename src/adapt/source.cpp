#include "adapt/source.h"

#include <algorithm>

#include "base/text.h"
#include "io/embedded.h"
#include "io/file.h"
#include "sandbox/compiler.h"

namespace tokenyard {

std::span<const EmbeddedFile> adapter_interface();
std::span<const EmbeddedFile> adapter_headers();
std::span<const EmbeddedFile> adapter_sources();

namespace adapt {
namespace {

CSource as_adapter(std::filesystem::path path, std::string text) {
  CSource source{std::move(path),
                 std::move(text),
                 {{"tokenyard/adapter.h", interface_text()}},
                 {"ty_adapter"}};
  source.exports.insert(source.exports.end(), kHookNames.begin(), kHookNames.end());
  for (const EmbeddedFile& header : adapter_headers())
    source.headers.emplace_back(std::string(header.name) + ".h", header.text);
  return source;
}

std::string module_bytes(const std::string& name_or_path) {
  // In a folder that cannot hold a header of its own.
  if (const auto built_in = text_in(adapter_sources(), name_or_path))
    return compile_cached(as_adapter("/dev/null/" + name_or_path, *built_in));
  if (name_or_path.ends_with(".c"))
    return compile_cached(as_adapter(name_or_path, read_c_file(name_or_path)));
  if (name_or_path.ends_with(".wasm")) return read_file(name_or_path, WasmModule::kMaxBytes);
  throw Error("there is no adapter " + quote(name_or_path),
              "give a .c or .wasm file, or one of " + join(names_in(adapter_sources()), ", "));
}

}  // namespace

ModulePtr compile_adapter(std::string text) {
  CSource source = as_adapter("adapter.c", std::move(text));
  source.sealed = true;
  return std::make_shared<Module>(compile_c(source).module);
}

ModulePtr load_adapter(const std::string& name_or_path) {
  std::string bytes = module_bytes(name_or_path);
  try {
    return std::make_shared<Module>(std::move(bytes));
  } catch (const Error& error) {
    throw error.at(printable(name_or_path));
  }
}

std::string_view interface_text() { return adapter_interface().front().text; }

std::string_view json_library_text() {
  return std::ranges::find(adapter_headers(), "json", &EmbeddedFile::name)->text;
}

}  // namespace adapt
}  // namespace tokenyard
