#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/string.h>

#include "ep/failure.h"

namespace tokenyard::ep::python {

namespace nb = nanobind;

// An exception translator.
inline void raise_failure(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Failure& failure) {
    const nb::object error =
        nb::module_::import_("tokenyard.ep._errors")
            .attr("from_status")(static_cast<int>(failure.status()), failure.what(), failure.hint(),
                                 failure.rank());
    PyErr_SetObject(error.type().ptr(), error.ptr());
  }
}

}  // namespace tokenyard::ep::python
