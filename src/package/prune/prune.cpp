#include "package/prune/prune.hpp"

#include <algorithm>

#include "core/formats/package_reader.hpp"
#include "core/text/strings.hpp"
#include "package/prune/folder.hpp"
#include "package/prune/image_pruner.hpp"
#include "package/prune/ownership.hpp"

namespace matrix::prune {
namespace {

void require_prunable(const fs::path& input) {
  if (fs::is_directory(input) || wheel::is_wheel(input) || image::may_be_image(input)) return;
  const MappedFile file(input);
  if (!naming_errors(input.string(), [&] { return is_linked_elf(file.bytes()); })) {
    throw InputError("{}: not a 64-bit ELF shared library or program, a wheel, a folder or an image{}",
                     input.string(),
                     binary::is_binary(file.bytes()) ? "; nvprune takes archives and objects" : "");
  }
}

fs::path output_path(const fs::path& input, const fs::path& out) {
  require_prunable(input);
  if (out.empty()) return out;
  const bool folder = fs::is_directory(input);
  fs::path named = !folder && (fs::is_directory(out) || !out.has_filename()) ? out / input.filename() : out;
  if (!folder && image::may_be_image(input) && is_package(named) && named.extension() != ".tar") {
    if (named == out)
      throw InputError(
          "--out: {} must end in .tar, since the image's layers are compressed and not the whole",
          out.string());
    named.replace_extension().replace_extension(".tar");
  }
  fs::path path = fs::weakly_canonical(fs::absolute(named));
  if (!path.has_filename()) path = path.parent_path();
  if (is_within(path, fs::canonical(input)) || (fs::exists(path) && fs::equivalent(path, input)))
    throw InputError("--out: {} is the input, or within it; the input is never changed", named.string());
  if (fs::exists(path) &&
      (folder ? !fs::is_directory(path) || !fs::is_empty(path) : !fs::is_regular_file(path)))
    throw InputError("--out: {} exists, and is not {}", named.string(),
                     folder ? "an empty folder" : "a file");
  if (wheel::is_wheel(input) && path.extension() != ".whl")
    throw InputError("--out: {} is neither a folder nor a wheel's name; end a new folder with /",
                     named.string());
  return path;
}

std::set<CodeForm> forms_in(const fs::path& file) {
  std::set<CodeForm> forms;
  try {
    for (const binary::Inventory& binary : binary::read_package("", {file}, binary::Depth::layout).binaries) {
      binary.for_each_image([&](const binary::ObjectInventory& /*object*/, const binary::CodeImage& image) {
        forms.insert({image.kind, image.arch});
      });
    }
  } catch (const InputError&) {
    // What is no package holds no GPU code.
    forms.clear();
  }
  return forms;
}

}  // namespace

fs::path nearest_folder(fs::path path) {
  while (!fs::exists(path = path.parent_path())) {
  }
  return path;
}

void require_replaceable(const fs::path& old_file, const fs::path& new_file) {
  if (!fs::is_regular_file(old_file) || MappedFile(old_file).bytes() == MappedFile(new_file).bytes()) return;
  const std::set<CodeForm> kept = forms_in(new_file);
  std::vector<std::string> lost;
  for (const CodeForm& form : forms_in(old_file)) {
    if (!kept.contains(form)) lost.push_back(form.name());
  }
  if (!lost.empty())
    throw InputError(
        "{} exists, and has code that the new one lacks ({}). Name another --out, use `matrix split` "
        "for a wheel for each GPU, or add --overwrite",
        old_file.string(), listed(lost));
}

Pruning::Pruning(const fs::path& input, const fs::path& out)
    : input_(input),
      target_(output_path(input, out)),
      work_(out.empty() ? fs::temp_directory_path() : nearest_folder(target_)) {
  if (!wheel::is_wheel(input) && image::may_be_image(input)) image_.emplace(input, work_.path());
}

PruneReport Pruning::attempt_folder(Options options) {
  if (options.prefix.empty()) options.prefix = target_;
  return prune_folder(input_, target_.empty() ? target_ : staged(), work_.path(), options);
}

PruneReport Pruning::attempt_image(const image::SavedImage& image, const Options& options) {
  PruneReport report = prune_image(image, target_.empty() ? target_ : staged(), work_.path(), options);
  for (const fs::path& file : image.is_folder() ? list_files_below(input_) : std::vector{input_})
    report.bytes_before += fs::file_size(file);
  return report;
}

PruneReport Pruning::attempt_wheel(const Options& options) {
  if (!wheel_) wheel_.emplace(input_, "", work_.path());
  const PrunedWheel pruned = wheel_->prune(options);
  pruned.tally.require_fit(options);
  const wheel::Wheel& original = wheel_->wheel();
  // PyPI refuses data descriptors, so a wheel with those is written anew even if nothing goes.
  if (pruned.tally.changes_anything() ||
      (std::ranges::any_of(original.members(), &wheel::ZipMember::streamed) &&
       !is_nvidias_licence(binary::licence_in(original.metadata())))) {
    pruned.draft.write(staged());
  } else {
    fs::copy_file(input_, staged());
  }
  PruneReport report = pruned.report;
  std::tie(report.bytes_before, report.bytes_after) =
      std::pair(fs::file_size(input_), fs::file_size(staged()));
  return report;
}

PruneReport Pruning::attempt_linked(const Options& options) {
  if (!linked_)
    linked_.emplace(bytes_.emplace(input_).bytes(), input_.filename(),
                    LicenceFinder().nvidias_licence_of(input_));
  std::vector<stubs::Library> libraries;
  if (auto library = stubs::read_library(input_.filename(), linked_->elf().bytes(), /*licensed=*/false))
    libraries.push_back(std::move(*library));
  const stubs::Verdicts verdicts = stubs::judge_libraries(libraries, options.workload, options.kept);
  Tally tally;
  tally.add(verdicts);
  tally.require_fit(options);
  if (verdicts(input_.filename()).stub)
    throw InputError("{}: the workload never calls it, so all of it would be left out", input_.string());
  const LinkedFilePlan plan = linked_->plan(options, verdicts(input_.filename()));
  if (plan.report.treatment == Treatment::left_out)
    throw InputError("{}: all of it would be left out", input_.string());
  tally.add(*linked_, plan);
  PruneReport report = tally.report(options);
  std::tie(report.bytes_before, report.bytes_after) =
      std::pair(plan.report.bytes_before, plan.report.bytes_after);
  if (target_.empty()) return report;
  plan.rewritten ? linked_->write(plan, staged()) : void(fs::copy_file(input_, staged()));
  fs::permissions(staged(), fs::status(input_).permissions());
  return report;
}

PruneReport Pruning::attempt(const Options& options) {
  fs::remove_all(work_ / "output");
  fs::create_directory(work_ / "output");
  if (!image_ && (options.base_layers || options.layer_packing != image::Packing::gzip))
    throw InputError("--layers and --base-layers are for images, and {} is none", input_.string());
  PruneReport report = image_                     ? attempt_image(*image_, options)
                       : fs::is_directory(input_) ? attempt_folder(options)
                       : wheel::is_wheel(input_)  ? attempt_wheel(options)
                                                  : attempt_linked(options);
  report.input = input_;
  for (const std::string& wildcard : options.left_out) {
    if (std::ranges::none_of(report.files,
                             [&](const PrunedFile& file) { return fits_file({wildcard}, file.name); }))
      throw InputError("--leave-out: {} has no file '{}'{}", input_.string(), wildcard,
                       image_ ? " outside its base layers" : "");
  }
  return report;
}

fs::path Pruning::commit(bool overwrite) const {
  if (!overwrite) require_replaceable(target_, staged());
  fs::create_directories(target_.parent_path());
  fs::rename(staged(), target_);
  return target_;
}

PruneReport prune(const fs::path& input, const fs::path& out, const Options& options) {
  Pruning pruning(input, out);
  PruneReport report = pruning.attempt(options);
  if (!out.empty()) report.out = pruning.commit(/*overwrite=*/true);
  return report;
}

}  // namespace matrix::prune
