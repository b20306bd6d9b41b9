#include "core/binary/packages/package.hpp"

#include <algorithm>

#include "core/binary/packages/tree_reader.hpp"
#include "core/system/files.hpp"
#include "core/system/mapped_file.hpp"
#include "core/text/strings.hpp"

namespace matrix::binary {
namespace {

// A package within the input that has none of these counts as the plain file that it is.
bool holds_binaries(const FileTree& tree) {
  return std::ranges::any_of(tree, [](const auto& entry) {
    const FileContent* const file = entry.second.content.get();
    return file != nullptr && (file->binary || !file->error.empty() || !file->unread.empty() ||
                               (file->inner && holds_binaries(*file->inner)));
  });
}

void add_tree(FileTree& tree, const std::string& prefix, Package& package);

void add_file(FileContent& content, const std::string& prefix, const std::string& path, Package& package) {
  const std::string name = prefix + path;
  if (content.inner && holds_binaries(*content.inner)) {
    try {
      size_t next = package.files.size();
      add_tree(*content.inner, name + "/", package);
      for (; next < package.files.size(); ++next) package.files[next].in_inner_package = true;
      return;
    } catch (const InputError& error) {
      content.unread = error.what();
    }
  }
  PackageFile file{name, content.bytes, content.stored_bytes, content.hash};
  std::tie(file.layer, file.in_nvidia_base) = std::pair(content.layer, content.in_nvidia_base);
  if (path.ends_with(".py")) file.loading_script = std::move(content.text);
  if (name == loader_cache_file) package.loader_cache = std::move(content.text);
  if (content.binary) {
    file.bytes = content.binary->bytes;
    file.binary = package.binaries.size();
    file.linkage = std::move(content.linkage);
    package.binaries.push_back(std::move(*content.binary));
    package.binaries.back().name = name;
  } else {
    package.other_files += 1;
    package.other_bytes += content.bytes;
  }
  if (!content.error.empty()) package.unreadable.push_back({name, prefix + content.error});
  if (!content.unread.empty()) package.unopened.push_back({name, content.unread});
  package.files.push_back(std::move(file));
}

void add_tree(FileTree& tree, const std::string& prefix, Package& package) {
  if (Image image = apply_layers(tree); !image.layers.empty()) {
    std::ranges::move(image.layers, std::back_inserter(package.layers));
    package.library_path = std::move(image.library_path);
  }
  add_install_records(tree, prefix, package.wheels.contains(prefix) ? "" : prefix, package.installed);
  std::map<const FileContent*, std::string> names;
  // A hard link stands for the file only where the original is gone.
  for (const bool links : {false, true}) {
    for (auto& [path, node] : tree) {
      if (node.target.empty() == links && node.content) continue;
      if (!node.content) {
        package.links[prefix + path] = prefix + node.target;
      } else if (const auto [first, is_new] = names.try_emplace(node.content.get(), prefix + path); is_new) {
        add_file(*node.content, prefix, path, package);
      } else {
        package.links[prefix + path] = first->second;
      }
    }
  }
}

void add_binary_input(const fs::path& input, Depth depth, const BinaryVisitor& visit, Package& package) {
  FileContent content{.binary = read_inventory(input, depth)};
  const MappedFile file(input);
  if (content.binary->linked() && is_elf(file.bytes()))
    content.linkage = naming_errors(input.string(), [&] { return read_linkage(ElfFile(file.bytes())); });
  if (visit) visit(content.hash = std::hash<Bytes>()(file.bytes()), file.bytes(), *content.binary);
  package.stored_bytes += content.binary->bytes;
  add_file(content, "", input, package);
}

}  // namespace

uint64_t Package::bytes() const {
  uint64_t total = other_bytes;
  for (const auto& binary : binaries) total += binary.bytes;
  return total;
}

Package read_package(const std::string& name, const std::vector<fs::path>& inputs, Depth depth,
                     const BinaryVisitor& visit) {
  Package package{.name = name};
  TreeReader reader(depth, visit, package.notes);
  for (const auto& input : inputs) {
    FileTree tree;
    const std::string prefix = inputs.size() > 1 ? (input / "").string() : "";
    if (!reader.first_visit(input)) {
      package.notes.push_back(
          fmt::format("{} is the same file as an earlier input, and counts once", input.string()));
    } else if (fs::is_directory(input)) {
      tree = reader.read_folder(input, package.stored_bytes);
      if (inputs.size() == 1) package.root = fs::canonical(input);
    } else if (is_container(input)) {
      tree = reader.read_package_file(input);
      package.stored_bytes += fs::file_size(input);
      if (input.extension() == ".whl") package.wheels[prefix] = input.filename();
      const bool keeps_them_apart = input.extension() == ".deb" || input.extension() == ".conda";
      if (keeps_them_apart || tree.contains("info/index.json")) package.dependencies_known = false;
    } else {
      add_binary_input(input, depth, visit, package);
      package.dependencies_known = false;
    }
    naming_errors(input.string(), [&] { add_tree(tree, prefix, package); });
  }
  return package;
}

}  // namespace matrix::binary
