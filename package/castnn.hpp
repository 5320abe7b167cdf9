// A C++17 owner for the sessions of any castnn bundle. Include it after the bundle's header:
//
//   #include "net.h"
//   #include <castnn.hpp>
//
//   CASTNN_SESSION(net) session;
//   session.call(net_run, image, logits);
//
// SPDX-License-Identifier: MIT-0
#pragma once

#ifndef CASTNN_OPTIONS_INIT
#error "include a bundle's header before castnn.hpp"
#endif

#include <iterator>
#include <memory>
#include <stdexcept>

/// The session class of the bundle compiled with `--name NAME`.
#define CASTNN_SESSION(NAME)                                                                       \
  ::castnn::Session<NAME##_session, NAME##_create, NAME##_run_tensors, NAME##_error, NAME##_destroy>

namespace castnn {

/// Thrown for any status but CASTNN_OK.
class Error : public std::runtime_error {
public:
  Error(castnn_status status, const char *message) : std::runtime_error(message), code(status) {}
  castnn_status status() const noexcept { return code; }

private:
  castnn_status code;
};

/// Can be moved but not copied, and serves one call at a time.
template <class Handle, auto create, auto runTensors, auto error, auto destroy>
class Session {
public:
  Session() : Session(castnn_options CASTNN_OPTIONS_INIT) {}

  explicit Session(const castnn_options &options) {
    Handle *created = nullptr;
    const castnn_status status = create(&options, &created);
    handle.reset(created);
    check(status);
  }

  /// Calls a function of the bundle that takes the session first, such as NAME_run.
  template <class Function, class... Arguments>
  void call(Function function, Arguments... arguments) {
    check(function(get(), arguments...));
  }

  /// NAME_run_tensors, on two arrays or vectors of castnn_tensor.
  template <class Inputs, class Outputs>
  void run(const Inputs &inputs, Outputs &outputs) {
    call(runTensors, std::data(inputs), std::size(inputs), std::data(outputs), std::size(outputs));
  }

  Handle *get() const noexcept { return handle.get(); }

private:
  struct Deleter {
    void operator()(Handle *session) const noexcept { destroy(session); }
  };

  void check(castnn_status status) const {
    if (status != CASTNN_OK)
      throw Error(status, error(get()));
  }

  std::unique_ptr<Handle, Deleter> handle;
};

} // namespace castnn
