#include "matrix/provision/lock_file.hpp"

#include "core/text/text_file.hpp"

namespace matrix::provision {
namespace {

constexpr int lock_format = 1;

struct Entry {
  Request request;
  Offer offer;
};

struct Document {
  int format = 0;
  std::vector<Entry> entries;
};

}  // namespace

LockFile::LockFile(std::optional<fs::path> file) : file_(std::move(file)) {
  if (!file_ || !fs::exists(*file_)) return;
  auto document =
      parse_json_file<Document>(read_text(*file_), file_->string(), {"a lock file", lock_format, "entries"});
  for (auto& entry : document.entries) offers_[entry.request] = std::move(entry.offer);
}

const Offer* LockFile::find(const Request& request) const {
  return offers_.contains(request) ? &offers_.at(request) : nullptr;
}

void LockFile::add(const Request& request, Offer offer) {
  if (offer.source >= plan::SourceKind::installed) {
    for (auto& package : offer.packages) package.location.clear();
  }
  const Offer* const pinned = find(request);
  // An entry gains the packages of a library that it did not know.
  if (pinned != nullptr && pinned->packages.size() >= offer.packages.size()) return;
  offers_[request] = std::move(offer);
  changed_ = true;
}

void LockFile::save() const {
  if (!file_ || !changed_) return;
  Document document{lock_format};
  for (const auto& [request, offer] : offers_) document.entries.push_back({request, offer});
  write_json(*file_, as_json(document));
}

}  // namespace matrix::provision
