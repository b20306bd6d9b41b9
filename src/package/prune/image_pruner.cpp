// A file that later layers hide becomes an empty one, and is not removed: it may itself hide something.
#include "package/prune/image_pruner.hpp"

#include "core/formats/deflate.hpp"
#include "core/text/strings.hpp"
#include "package/image/image_writer.hpp"
#include "package/prune/image_findings.hpp"

namespace matrix::prune {
namespace {

// What one layer becomes.
struct LayerDraft {
  image::LayerPieces pieces;
  // Whether a container would see other files. If not, writing it anew only saves these bytes.
  bool changes_files = false;
  uint64_t hidden_bytes = 0;
  uint64_t linked_bytes = 0;
};

class LayerDrafter {
 public:
  LayerDrafter(const ImageContents& contents, const PrunedTree& pruned, const Options& options)
      : contents_(contents), pruned_(pruned), options_(options) {}

  // For each layer in turn, from the lowest. The drafts point into this.
  LayerDraft draft(const image::Layer& layer) {
    LayerDraft draft;
    for (const image::TarEntry& entry : layer.entries) add(entry, draft);
    draft.pieces.push_back(image::tar_end());
    return draft;
  }

 private:
  void put(LayerDraft& draft, std::string header, Bytes content = {}) {
    draft.pieces.insert(draft.pieces.end(), {headers_.emplace_back(std::move(header)), content,
                                             image::tar_padding(content.size())});
  }

  void add(const image::TarEntry& entry, LayerDraft& draft) {
    const image::TarEntry* const content = contents_.content_of(entry);
    const std::optional<size_t> place = contents_.place_of(content);
    if (place && !contents_.tree().files()[*place].fixed) return add_file(entry, *content, *place, draft);
    if (!place && entry.bytes > 0) {
      draft.hidden_bytes += entry.bytes;
      return put(draft, image::file_header(entry, entry.name, 0));
    }
    copy(entry, draft);
  }

  static void copy(const image::TarEntry& entry, LayerDraft& draft) {
    draft.pieces.push_back(entry.stored);
    if (entry.stored.size() % image::tar_block_bytes != 0)
      draft.pieces.push_back(image::tar_padding(entry.stored.size()));
  }

  void add_file(const image::TarEntry& entry, const image::TarEntry& content, size_t place,
                LayerDraft& draft) {
    if (contents_.is_visible(entry) && fits_file(options_.left_out, entry.name)) {
      // A lower layer may have a file of that name too.
      const fs::path name = entry.name;
      put(draft,
          image::plain_header(
              name.parent_path() / (std::string(binary::whiteout_prefix) + name.filename().string()), 0));
      draft.changes_files = true;
      gone_.insert(entry.name);
      return;
    }
    const auto change = pruned_.changes.find(place);
    const bool changed = change != pruned_.changes.end();
    const auto [holder, is_first] = holders_.try_emplace(place, entry.name);
    if (!is_first ? !gone_.contains(entry.target) : !changed && &entry == &content) return copy(entry, draft);
    const std::optional<size_t> twin = changed ? change->second.same_as : std::nullopt;
    const bool only_links = twin && &entry == &content && !pruned_.changes.contains(*twin);
    draft.changes_files = draft.changes_files || !only_links;
    draft.linked_bytes += only_links ? entry.bytes : 0;
    if (!is_first || twin)
      return put(draft, image::hard_link_header(content, entry.name,
                                                is_first ? holders_.at(*twin) : holder->second));
    if (!changed && content.content.size() != content.bytes)
      throw InputError("--leave-out: {} is a sparse file with other names; leave those out too",
                       content.name);
    const Bytes bytes = changed ? new_content(change->second) : content.content;
    put(draft, image::file_header(content, entry.name, bytes.size()), bytes);
  }

  Bytes new_content(const FileChange& change) {
    return change.text ? Bytes(*change.text) : mapped_.emplace_back(change.file).bytes();
  }

  const ImageContents& contents_;
  const PrunedTree& pruned_;
  const Options& options_;
  std::deque<std::string> headers_;
  std::deque<MappedFile> mapped_;
  // By a file's place: the name that its content was written under.
  std::map<size_t, std::string> holders_;
  std::set<std::string> gone_;
};

// A layer that keeps its digest may be in every machine's cache, which is worth more than a few bytes.
bool is_worth_writing(const LayerDraft& draft, const image::Layer& layer) {
  constexpr uint64_t always_worth = 16 << 20;
  return draft.changes_files ||
         draft.hidden_bytes + draft.linked_bytes > std::min(always_worth, layer.tar.size() / 50);
}

// A layout's blobs go to a registry as they are. Docker compresses the layers that it pushes.
uint64_t download_of(const image::Layer& layer, const image::SavedImage& image) {
  constexpr uint64_t largest_exact = 32 << 20;
  if (layer.is_compressed() || image.docker_manifest().is_null()) return layer.stored.size();
  return layer.tar.size() <= largest_exact ? gzipped(layer.tar).size() : estimate_deflated({layer.tar});
}

void forget_links_in(size_t layer, const ImageContents& contents, PrunedTree& pruned) {
  std::set<std::string> names;
  for (const auto& [place, change] : pruned.changes) {
    if (change.same_as && contents.layer_of(place) == layer)
      names.insert(contents.tree().files()[place].names.front());
  }
  std::erase_if(pruned.report.files, [&](const PrunedFile& file) { return names.contains(file.name); });
}

}  // namespace

PruneReport prune_image(const image::SavedImage& image, const fs::path& out, const fs::path& scratch,
                        const Options& options) {
  const std::vector<image::Layer>& layers = image.layers();
  const size_t nvidias = image.nvidia_layers();
  const size_t base = options.base_layers.value_or(nvidias);
  if (base > layers.size()) throw InputError("--base-layers {}: the image has only {}", base, layers.size());
  const ImageContents contents(image, base);
  const TemporaryFolder work(scratch);
  PrunedTree pruned = contents.tree().prune(options, work.path());
  LayerDrafter drafter(contents, pruned, options);
  std::vector<image::LayerPieces> pieces;
  std::vector<PrunedLayer> rows;
  for (const image::Layer& layer : layers) {
    LayerDraft draft = drafter.draft(layer);
    const bool in_base = rows.size() < base;
    const bool anew = !in_base && is_worth_writing(draft, layer);
    if (!anew) forget_links_in(rows.size(), contents, pruned);
    pieces.push_back(anew ? std::move(draft.pieces) : image::LayerPieces());
    rows.push_back({.created_by = without_credentials(layer.created_by),
                    .digest_before = layer.digest,
                    .download_before = download_of(layer, image),
                    .hidden_bytes = draft.hidden_bytes,
                    .in_base = in_base});
  }
  const image::WrittenImage written = image::write_image(image, pieces, options.layer_packing, out);
  for (size_t index = 0; index < rows.size(); ++index) {
    rows[index].digest_after = written.layers[index].digest;
    rows[index].download_after =
        pieces[index].empty() ? rows[index].download_before : written.layers[index].bytes;
  }
  PruneReport& report = pruned.report;
  report.bytes_after = written.bytes;
  report.layers = std::move(rows);
  add_image_findings(image, contents, nvidias, pruned.verdicts, options, report);
  return std::move(report);
}

}  // namespace matrix::prune
