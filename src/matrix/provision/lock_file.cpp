#include "matrix/provision/lock_file.hpp"

#include "core/text/text_file.hpp"

namespace matrix::provision {
namespace {

constexpr int lock_format = 1;

struct Entry {
  Request request;
  Offer offer;
};

struct PythonEntry {
  PythonRequest request;
  PythonPins pins;
};

struct Document {
  int format = 0;
  std::vector<Entry> entries;
  std::optional<std::vector<PythonEntry>> python;
};

PythonRequest as_locked(PythonRequest request) {
  request.glibc.clear();
  for (std::string& requirement : request.requirements) requirement = without_credentials(requirement);
  return request;
}

}  // namespace

LockFile::LockFile(std::optional<fs::path> file) : file_(std::move(file)) {
  if (!file_ || !fs::exists(*file_)) return;
  auto document =
      parse_json_file<Document>(read_text(*file_), file_->string(), {"a lock file", lock_format, "entries"});
  for (auto& entry : document.entries) offers_[entry.request] = std::move(entry.offer);
  for (auto& entry : document.python.value_or(std::vector<PythonEntry>()))
    pins_[entry.request] = std::move(entry.pins);
}

const PythonPins* LockFile::find(PythonRequest request) const {
  const auto found = pins_.find(as_locked(std::move(request)));
  return found == pins_.end() ? nullptr : &found->second;
}

void LockFile::add(PythonRequest request, PythonPins pins) {
  changed_ |= pins_.emplace(as_locked(std::move(request)), std::move(pins)).second;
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
  if (!pins_.empty()) document.python.emplace();
  for (const auto& [request, pins] : pins_) document.python->push_back({request, pins});
  write_json(*file_, as_json(document));
}

}  // namespace matrix::provision
