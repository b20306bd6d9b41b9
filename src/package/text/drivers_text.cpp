#include "package/text/drivers_text.hpp"

#include <fmt/format.h>

#include "core/text/units.hpp"

namespace matrix::package {

std::string runs_text(const DriverRow& row) {
  if (row.reach == Reach::none)
    return row.file.empty() ? "no code" : "no code in " + count_of(row.files, "file");
  if (!row.has_a_driver())
    return fmt::format("code, but its drivers end at {}", row.last_driver.value_or(""));
  return row.reach == Reach::native
             ? "cubins, ready to run"
             : fmt::format("only PTX in {}, compiled at first use", count_of(row.files, "file"));
}

std::string drivers_text(const DriverRow& row) {
  if (row.least_driver.empty()) return "";
  return row.least_driver +
         (row.last_driver && row.has_a_driver() ? " to " + *row.last_driver : " or later") +
         (row.least_driver_for_all ? fmt::format("; {} for every kernel", *row.least_driver_for_all) : "");
}

}  // namespace matrix::package
