// What `inspect --here` prints.
#pragma once

#include "package/text/package_text.hpp"

namespace matrix::package {

Document here_document(const Summary& summary, const PrintOptions& options, bool brief);

}  // namespace matrix::package
