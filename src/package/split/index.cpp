#include "package/split/index.hpp"

#include <re2/re2.h>

#include "core/binary/packages/installed.hpp"
#include "core/document/junit.hpp"
#include "core/system/hash.hpp"
#include "core/text/strings.hpp"
#include "package/wheel/wheel.hpp"

namespace matrix::package {

void write_project_page(const fs::path& folder, const fs::path& place, const std::string& pattern) {
  const RE2 wanted(pattern);
  std::string page = "<!DOCTYPE html>\n<html><head><title>Links</title></head><body>\n";
  for (const fs::path& file : list_folder(folder)) {
    const std::string name = file.filename();
    if (!RE2::FullMatch(name, wanted)) continue;
    const std::string address = fs::path(name).lexically_relative(place);
    page += fmt::format("<a href=\"{}#sha256={}\"", xml_text(replace_all(address, "+", "%2B")),
                        sha256_of_file(file));
    if (wheel::is_wheel(file)) {
      for (const std::string& python :
           binary::metadata_field(wheel::Wheel(file).metadata(), "Requires-Python"))
        page += fmt::format(" data-requires-python=\"{}\"", xml_text(python));
    }
    page += fmt::format(">{}</a><br>\n", xml_text(name));
  }
  write_file(folder / place / "index.html", page + "</body></html>\n");
}

}  // namespace matrix::package
