#include "package/prune/image_contents.hpp"

#include "core/gpu/nvidia_libraries.hpp"

namespace matrix::prune {

using image::TarEntry;

ImageContents::ImageContents(const image::SavedImage& image, size_t base_layers)
    : tree_(list_files(image, base_layers), /*is_image=*/true) {}

const TarEntry* ImageContents::content_of(const TarEntry& entry) const {
  if (entry.kind == TarEntry::Kind::file) return &entry;
  const auto found = link_contents_.find(&entry);
  return found == link_contents_.end() ? nullptr : found->second;
}

std::optional<size_t> ImageContents::place_of(const TarEntry* content) const {
  const auto found = places_.find(content);
  return found == places_.end() ? std::nullopt : std::optional(found->second);
}

bool ImageContents::is_visible(const TarEntry& entry) const {
  const auto found = visible_.find(entry.name);
  return found != visible_.end() && found->second == &entry;
}

std::vector<TreeFile> ImageContents::list_files(const image::SavedImage& image, size_t base_layers) {
  for (const image::Layer& layer : image.layers()) {
    std::map<std::string, const TarEntry*> own;
    std::set<std::string_view> devices_and_folders;
    for (const TarEntry& entry : layer.entries) {
      if (entry.kind == TarEntry::Kind::other) devices_and_folders.insert(entry.name);
      if (entry.kind == TarEntry::Kind::hard_link &&
          (own.contains(entry.target) || !devices_and_folders.contains(entry.target))) {
        const auto& holder = own.contains(entry.target) ? own : visible_;
        // One that leads nowhere might lead through a symbolic link, to a file that would then seem hidden.
        if (!holder.contains(entry.target))
          throw InputError("the layer {} links {} to {}, which it does not hold", layer.name, entry.name,
                           entry.target);
        link_contents_[&entry] = content_of(*holder.at(entry.target));
      }
      if (entry.kind != TarEntry::Kind::other) own[entry.name] = &entry;
    }
    binary::overlay(visible_, own);
  }
  std::map<const TarEntry*, std::vector<std::string>> names;
  for (const auto& [name, entry] : visible_) {
    std::vector<std::string>& list = names[content_of(*entry)];
    list.insert(entry->kind == TarEntry::Kind::file ? list.begin() : list.end(), name);
  }
  std::vector<TreeFile> files;
  for (size_t layer = 0; layer < image.layers().size(); ++layer) {
    for (const TarEntry& entry : image.layers()[layer].entries) {
      const auto found = names.find(&entry);
      if (found == names.end()) continue;
      places_[&entry] = files.size();
      layers_.push_back(layer);
      TreeFile& file = files.emplace_back(TreeFile{std::move(found->second), entry.bytes});
      file.fixed = layer < base_layers;
      if (!matters_to_pruning(file.names.front(), entry.content.substr(0, 4096))) continue;
      file.content = entry.content;
      // Engines cannot link to a file of another layer.
      if (binary::is_binary(file.content) && is_visible(entry))
        file.kin = fmt::format("{} {}", layer, image::attributes_of(entry));
      if (entry.name.starts_with("usr/local/cuda") || entry.name.starts_with("opt/nvidia/"))
        file.licence = library_named("cuda").licence;
    }
  }
  return files;
}

}  // namespace matrix::prune
