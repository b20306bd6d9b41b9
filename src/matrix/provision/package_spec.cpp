#include "matrix/provision/package_spec.hpp"

#include "matrix/provision/provisioner.hpp"

namespace matrix::provision {

bool is_package_spec(const std::string& text) {
  const size_t equals = text.find('=');
  return equals != std::string::npos &&
         std::ranges::count(linkable_libraries(), lower(text.substr(0, equals))) > 0;
}

std::vector<fs::path> files_of_package_spec(Store& store, const std::string& spec) {
  const auto parts = split(replace_all(lower(spec), "==", "="), ',');
  const auto version_in = [](const std::string& part) {
    return plan::parse_version(part.substr(part.find('=') + 1));
  };
  const std::string name = parts.at(0).substr(0, parts[0].find('='));
  const NvidiaLibrary& library = library_named(name);
  const auto component = parse_enum<plan::Component>(library.component);
  if (parts.size() > 2 ||
      (parts.size() == 2 && !(component != plan::Component::cuda && trim(parts[1]).starts_with("cuda="))))
    throw InputError("'{}' is not a package such as cudnn=8.0.5, cudnn=8.9.7,cuda=11 or cublas=11.8", spec);
  const Request request{component, version_in(parts[0]),
                        parts.size() == 2 ? Version::of(version_in(parts[1])).part(0) : 0};
  return Provisioner(store, {}, {})
      .provide(Order{.request = request, .libraries = {library.name}})
      .shared_files_of(library);
}

}  // namespace matrix::provision
