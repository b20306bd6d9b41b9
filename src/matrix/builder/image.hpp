#pragma once

#include <set>
#include <string>

#include "core/system/store.hpp"
#include "matrix/provision/engine.hpp"

namespace matrix::builder {

// The name of the image that docker/ describes, with those Debian packages added. It is built if the engine
// lacks it, on a base that is local, else made by debootstrap, else pulled.
std::string obtain_build_image(const provision::Engine& engine, const std::set<std::string>& packages,
                               bool offline, Store& store);

}  // namespace matrix::builder
