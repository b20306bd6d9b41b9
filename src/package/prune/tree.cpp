#include "package/prune/tree.hpp"

#include "core/formats/deflate.hpp"
#include "core/formats/package_reader.hpp"
#include "core/system/hash.hpp"
#include "core/system/interrupt.hpp"
#include "core/system/mapped_file.hpp"
#include "core/system/progress.hpp"
#include "core/text/strings.hpp"
#include "package/prune/install_records.hpp"
#include "package/prune/ownership.hpp"
#include "package/prune/wheel_pruner.hpp"

namespace matrix::prune {
namespace {

bool is_wheel_name(const std::string& name) {
  return lower(name).ends_with(".whl");
}

bool holds_linked_elf(Bytes content) {
  return content.size() >= sizeof(Elf64_Ehdr) && is_linked_elf(content);
}

binary::InstalledPackages installed_in(const std::vector<TreeFile>& files) {
  binary::FileTree records;
  for (const TreeFile& file : files) {
    for (const std::string& name : file.names) {
      if (binary::is_install_record(name)) {
        records[name] = {
            std::make_shared<binary::FileContent>(binary::FileContent{.text = std::string(file.content)})};
      } else if (binary::is_binary(file.content)) {
        records[name] = {};
      }
    }
  }
  binary::InstalledPackages installed;
  binary::add_install_records(records, "", "", installed);
  return installed;
}

}  // namespace

// Debian's packages are archives too.
bool is_static_library(const TreeFile& file) {
  return file.content.starts_with("!<arch>") && file.names.front().ends_with(".a");
}

bool matters_to_pruning(const std::string& name, Bytes start) {
  return binary::is_binary(start) || binary::is_install_record(name) || is_dpkg_record(name) ||
         is_wheel_name(name);
}

bool marks_environment(const std::string& name) {
  return binary::is_install_record(name);
}

std::vector<std::string> names_kept(const TreeFile& file, const Options& options) {
  std::vector<std::string> names = file.names;
  if (!file.fixed)
    std::erase_if(names, [&](const std::string& name) { return fits_file(options.left_out, name); });
  return names;
}

Tree::Tree(std::vector<TreeFile> files, bool is_image) : files_(std::move(files)), is_environment_(is_image) {
  binary::InstalledPackages installed = installed_in(files_);
  for (size_t place = 0; place < files_.size(); ++place) {
    TreeFile& file = files_[place];
    is_environment_ = is_environment_ || marks_environment(file.names.front());
    if (!binary::is_binary(file.content)) continue;
    for (const std::string& name : file.names) {
      const auto owner = installed.owners.find(name);
      if (owner == installed.owners.end()) continue;
      packages_.emplace(place, owner->second);
      if (is_nvidias_licence(installed.licences[owner->second]))
        file.licence = installed.licences[owner->second];
    }
    auto library = holds_linked_elf(file.content)
                       ? stubs::read_library(file.names.front(), file.content, !file.licence.empty())
                       : std::nullopt;
    if (!library) continue;
    library->other_names.assign(file.names.begin() + 1, file.names.end());
    library->package = package_of(place);
    library->fixed = file.fixed;
    library_at_[place] = libraries_.size();
    libraries_.push_back(std::move(*library));
  }
}

std::string Tree::package_of(size_t place) const {
  return packages_.contains(place) ? packages_.at(place) : "";
}

class Tree::Pass {
 public:
  Pass(const Tree& tree, const Options& options, fs::path scratch)
      : tree_(tree), options_(options), scratch_(std::move(scratch)) {
    pruned_.verdicts = stubs::judge_libraries(tree.libraries_, options.workload, options.kept);
    tally_.add(pruned_.verdicts);
    // Before the slow part, unless a wheel may hold what is missing so far.
    if (std::ranges::none_of(tree.files_,
                             [](const TreeFile& file) { return is_wheel_name(file.names.front()); }))
      tally_.require_fit(options);
  }

  void set_text(size_t place, std::string text) {
    const uint64_t bytes = text.size();
    pruned_.changes[place] = {.text = std::move(text), .bytes = bytes};
  }

  void visit(size_t place) {
    const TreeFile& file = tree_.files_[place];
    if (file.fixed) return;
    const std::vector<std::string> names = names_kept(file, options_);
    for (const std::string& name : file.names) {
      if (std::ranges::count(names, name) == 0)
        tally_.add(unlinked_member(name, file.bytes, true, options_).value());
    }
    if (names.empty()) return;
    const std::string& name = names.front();
    if (is_wheel_name(name) && prune_wheel(place, name)) return;
    const bool is_binary = binary::is_binary(file.content);
    std::optional<PrunedFile> other = unlinked_member(name, file.bytes, is_binary, options_);
    if (!other || (is_binary && link_to_copy(place, name))) return;
    try {
      if (holds_linked_elf(file.content)) return prune_linked(place, name);
    } catch (const InputError& error) {
      other->reason = error.what();
    }
    if (is_static_library(file)) note_leftover(place, &Leftover::archive_bytes, {file.content});
    tally_.add(*other);
  }

  PrunedTree finish() {
    tally_.require_fit(options_);
    pruned_.report = tally_.report(options_);
    update_records();
    if (!lists_leftovers()) return std::move(pruned_);
    std::vector<Leftover>& list = pruned_.report.leftovers.emplace();
    for (const auto& [package, leftover] : leftovers_) list.push_back(leftover);
    std::ranges::stable_sort(list, std::greater(),
                             [](const Leftover& each) { return each.library_bytes + each.archive_bytes; });
    return std::move(pruned_);
  }

 private:
  bool lists_leftovers() const { return tree_.is_environment_ && !options_.workload; }
  fs::path scratch_file(size_t place) const { return scratch_ / std::to_string(place); }
  stubs::Verdict verdict_on(size_t place) const {
    return pruned_.verdicts(tree_.files_[place].names.front());
  }

  void note_leftover(size_t place, uint64_t Leftover::* kind, const std::vector<Bytes>& content) {
    if (!lists_leftovers()) return;
    Leftover& leftover = leftovers_[tree_.package_of(place)];
    leftover.package = tree_.package_of(place);
    leftover.*kind += estimate_deflated(content);
  }

  // A hard link, since a library finds its neighbours from the folder that it really lies in, and pip would
  // leave a symbolic one dangling when it removes the other package. Data files may be written to, so they
  // stay.
  bool link_to_copy(size_t place, const std::string& name) {
    const TreeFile& file = tree_.files_[place];
    if (file.kin.empty() || verdict_on(place).spared || verdict_on(place).stub) return false;
    std::vector<size_t>& earlier = by_size_[file.bytes];
    const auto twin = std::ranges::find_if(earlier, [&](size_t other_place) {
      const TreeFile& other = tree_.files_[other_place];
      return other.kin == file.kin && other.licence.empty() == file.licence.empty() &&
             verdict_on(other_place) == verdict_on(place) && other.content == file.content &&
             // Otherwise one of the two may be NVIDIA's by its name, and the other pruned.
             (!pruned_.changes.contains(other_place) || !tree_.library_at_.contains(place) ||
              tree_.libraries_[tree_.library_at_.at(place)].nvidias ==
                  tree_.libraries_[tree_.library_at_.at(other_place)].nvidias);
    });
    if (twin == earlier.end()) {
      earlier.push_back(place);
      return false;
    }
    pruned_.changes[place] = {.same_as = *twin};
    tally_.add({name, Treatment::linked, names_kept(tree_.files_[*twin], options_).front(), file.bytes, 0});
    return true;
  }

  void prune_linked(size_t place, const std::string& name) {
    const TreeFile& file = tree_.files_[place];
    std::optional<stubs::Library> library;
    if (tree_.library_at_.contains(place))
      (library = tree_.libraries_[tree_.library_at_.at(place)])->name = name;
    if (auto stub = library ? stub_for(*library, verdict_on(place), options_) : std::nullopt) {
      tally_.add(stub->report);
      return set_text(place, std::move(stub->bytes));
    }
    LinkedFile linked(file.content, name, file.licence);
    const LinkedFilePlan plan = linked.plan(options_, verdict_on(place));
    if (plan.rewritten) {
      linked.write(plan, scratch_file(place));
      pruned_.changes[place] = {.file = scratch_file(place), .bytes = plan.report.bytes_after};
    }
    tally_.add(linked, plan);
    if (library && library->can_be_stub() && library->is_for_gpus())
      note_leftover(place, &Leftover::library_bytes,
                    plan.rewritten ? plan.rewritten->pieces() : std::vector{file.content});
  }

  // False for one that is damaged, as a test's sample may be.
  bool prune_wheel(size_t place, const std::string& name) {
    const TemporaryFolder work(scratch_);
    write_file(work / "in.whl", tree_.files_[place].content);
    std::optional<WheelPruner> pruner;
    try {
      pruner.emplace(work / "in.whl", name + "/", scratch_);
    } catch (const InputError& error) {
      if (tree_.is_environment_) return false;
      throw InputError("{}", replace_all(error.what(), (work / "in.whl").string(), name));
    }
    const PrunedWheel pruned = pruner->prune(options_);
    tally_.add(pruned.tally);
    if (!pruned.tally.changes_anything()) return true;
    pruned.draft.write(scratch_file(place));
    pruned_.changes[place] = {.file = scratch_file(place), .bytes = fs::file_size(scratch_file(place))};
    return true;
  }

  void note_content(size_t place, RecordedChanges& changed) const {
    const TreeFile& file = tree_.files_[place];
    auto change = pruned_.changes.find(place);
    if (change != pruned_.changes.end() && change->second.same_as)
      change = pruned_.changes.find(*change->second.same_as);
    const std::vector<std::string> kept = names_kept(file, options_);
    std::optional<NewContent> content;
    if (change != pruned_.changes.end()) {
      const FileChange& made = change->second;
      content = {made.text ? sha256(*made.text) : sha256_of_file(made.file), made.bytes,
                 [&made] { return made.text ? md5(*made.text) : md5(MappedFile(made.file).bytes()); }};
    }
    for (const std::string& name : file.names) {
      if (const bool gone = std::ranges::count(kept, name) == 0; gone || content)
        changed[name] = gone ? std::nullopt : content;
    }
  }

  void update_records() {
    RecordedChanges changed;
    for (size_t place = 0; place < tree_.files_.size() && tree_.is_environment_; ++place)
      note_content(place, changed);
    // conda records pip's records too, so its own come last.
    for (const auto update : {updated_dpkg_record, updated_pip_record, updated_conda_record}) {
      for (size_t place = 0; place < tree_.files_.size() && !changed.empty(); ++place) {
        const TreeFile& file = tree_.files_[place];
        auto text = file.fixed ? std::nullopt : update(file.names.front(), file.content, changed);
        if (!text) continue;
        set_text(place, std::move(*text));
        note_content(place, changed);
      }
    }
  }

  const Tree& tree_;
  const Options& options_;
  fs::path scratch_;
  Tally tally_;
  PrunedTree pruned_;
  std::map<uint64_t, std::vector<size_t>> by_size_;
  std::map<std::string, Leftover> leftovers_;
};

PrunedTree Tree::prune(const Options& options, const fs::path& scratch,
                       std::map<size_t, std::string> texts) const {
  Pass pass(*this, options, scratch);
  for (auto& [place, text] : texts) pass.set_text(place, std::move(text));
  uint64_t total = 0;
  for (const TreeFile& file : files_) total += file.bytes;
  Progress progress("pruning", total, Progress::Unit::bytes);
  uint64_t done = 0;
  for (size_t place = 0; place < files_.size(); ++place) {
    throw_if_interrupted();
    pass.visit(place);
    if (!files_[place].content.empty()) progress.set(done);
    done += files_[place].bytes;
  }
  return pass.finish();
}

}  // namespace matrix::prune
