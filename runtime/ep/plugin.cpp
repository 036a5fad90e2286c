#include "ep/plugin.h"

#include <dlfcn.h>

#include <cstdlib>
#include <filesystem>

namespace tokenyard::ep {
namespace {

std::filesystem::path plugin_folder() {
  if (const char* folder = std::getenv("TOKENYARD_EP_PLUGINS")) return folder;
  Dl_info library{};
  dladdr(reinterpret_cast<void*>(&ty_ep_error), &library);
  return std::filesystem::path(library.dli_fname).parent_path();
}

}  // namespace

void* load_plugin(const char* file, const char* name, const char* title, const char* needs) {
  const std::filesystem::path path = plugin_folder() / file;
  if (!std::filesystem::exists(path)) {
    throw Failure(TY_EP_UNAVAILABLE, words("this build has no ", title, " back end"),
                  words("install ", needs, ", and build Tokenyard again"));
  }
  // Open MPI's own plug-ins look for its names among the global ones.
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_GLOBAL);
  void* entry = library == nullptr ? nullptr : dlsym(library, name);
  if (entry != nullptr) return entry;
  throw Failure(TY_EP_UNAVAILABLE, words("the ", title, " back end does not load: ", dlerror()),
                words("install ", needs));
}

decltype(&ty_ep_plugin_mpi) mpi_plugin() {
  return reinterpret_cast<decltype(&ty_ep_plugin_mpi)>(load_plugin(
      "libtokenyard_ep_mpi.so", "ty_ep_plugin_mpi", "MPI", "Open MPI (libopenmpi-dev)"));
}

decltype(&ty_ep_plugin_cuda) cuda_plugin() {
  return reinterpret_cast<decltype(&ty_ep_plugin_cuda)>(
      load_plugin("libtokenyard_ep_cuda.so", "ty_ep_plugin_cuda", "CUDA",
                  "the CUDA toolkit and NCCL 2.28.7 or later"));
}

}  // namespace tokenyard::ep
