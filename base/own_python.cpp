#include "base/own_python.h"

#include "base/image/image_facts.h"

namespace cswbuild::base {

void adopt_own_python(const contents::PrefixLayout& layout, Base& base) {
  BaseFacts& facts = base.facts;
  facts.python = python_with_settings(join_path("/" + facts.real_prefix, layout.own_python),
                                      "/" + contents::under_prefix(layout.own_site_folder),
                                      base.image ? base.image->config : registry::ImageConfig());
  facts.target.python = layout.python;
  facts.distributions.clear();
}

void adopt_own_python(const scanner::Environment& environment, const scanner::Interpreter& interpreter, Base& base) {
  if (!environment.own_python.empty()) {
    adopt_own_python(contents::PrefixLayout::of(environment), base);
    base.facts.target.python_patch = interpreter.target.python_patch;
    base.facts.target.free_threaded = interpreter.target.free_threaded;
  }
}

}  // namespace cswbuild::base
