#include "base/own_python.h"

#include "base/image/image_facts.h"

namespace cswbuild::base {

void adopt_own_python(const scanner::Environment& environment, const scanner::Interpreter& interpreter, Base& base) {
  if (environment.own_python.empty()) {
    return;
  }
  BaseFacts& facts = base.facts;
  facts.python = python_with_settings(interpreter.executable_at("/" + facts.real_prefix),
                                      "/" + contents::under_prefix(environment.site_folders.front()),
                                      base.image ? base.image->config : registry::ImageConfig());
  facts.target.python = interpreter.target.python;
  facts.target.python_patch = interpreter.target.python_patch;
  facts.target.free_threaded = interpreter.target.free_threaded;
  facts.distributions.clear();
}

}  // namespace cswbuild::base
