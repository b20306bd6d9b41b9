#pragma once

#include "link/minimal/minimize.hpp"

namespace matrix::link {

std::string minimal_link_text(const MinimalLink& link);

}  // namespace matrix::link
