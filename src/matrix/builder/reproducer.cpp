#include "matrix/builder/reproducer.hpp"

#include "core/system/assets.hpp"
#include "core/system/hash.hpp"
#include "matrix/builder/shipped.hpp"
#include "matrix/builder/vendor/relink.hpp"
#include "matrix/builder/vendor/vendor_link.hpp"
#include "matrix/plan/build_axes.hpp"

namespace matrix::builder {
namespace {

constexpr const char* payload_name = "libmatrix_payload.so";
// Orphans that are named as objects would otherwise export their symbols.
constexpr const char* payload_exports = "{ global: matrix_payload; local: *; };\n";

// By their names below share/matrix.
provision::FileMap source_files(const std::string& part) {
  provision::FileMap files;
  const auto add = [&](const fs::path& name, const fs::path& place, const std::string& pattern) {
    const fs::path root = fs::canonical(asset(name));
    for (const auto& file : list_files_below(root)) {
      const fs::path below = file.lexically_relative(root);
      if (!below.has_parent_path() || matches_glob(pattern, below)) files[place / below] = file;
    }
  };
  add("reproducer", "", part + "/*");
  if (part == "runner") add("include/nlohmann", "nlohmann", "*");
  return files;
}

// Most of a file's compile time goes into headers, so a part takes a third as long as one file.
std::string as_one_file(const provision::FileMap& files) {
  std::string text;
  for (const auto& [place, file] : files) {
    if (place.ends_with(".cpp")) text += fmt::format("#include \"{}\"\n", place);
  }
  return text;
}

// A copy in the store, so that a container needs no other mount and no path of this machine gets compiled in.
fs::path stored_sources(Store& store, const std::string& part) {
  static std::mutex mutex;
  static std::map<std::string, std::string> hashes;
  const std::scoped_lock lock(mutex);
  if (!hashes.contains(part)) {
    std::string content = as_one_file(source_files(part));
    for (const auto& [place, file] : source_files(part)) content += place + "\n" + read_file(file);
    hashes[part] = sha256(content);
  }
  return store.obtain({"sources", part, {{"content", hashes[part]}}}, [&](const fs::path& entry) {
    for (const auto& [place, file] : source_files(part)) write_file(entry / place, read_file(file));
    write_file(entry / (part + ".cpp"), as_one_file(source_files(part)));
  });
}

std::string versions_of(const provision::CellTrees& trees) {
  return fmt::format("cuda{}-cudnn{}", trees.cuda.version, trees.cudnn.version);
}

// Returns the object.
fs::path compile(BuildRunner& builder, const std::string& part, const std::string& label,
                 const std::vector<std::string>& options) {
  const fs::path sources = stored_sources(builder.store(), part);
  std::vector<std::string> arguments = {builder.compiler(),
                                        "-std=c++17",
                                        "-O1",
                                        "-fPIC",
                                        "-fvisibility=hidden",
                                        "-ffile-prefix-map=" + builder.store().root().string() + "=.",
                                        "-I",
                                        sources};
  append(arguments, options);
  arguments.insert(arguments.end(), {"-c", sources / (part + ".cpp")});
  const Recipe recipe{"objects", part + "-" + label, {{"command", shell_join(arguments)}}};
  return builder.step(recipe, [&](const fs::path&, const BuildRunner::Run& run) { run({arguments}); }) /
         (part + ".o");
}

}  // namespace

fs::path build_runner(BuildRunner& builder, const provision::Tree& cuda) {
  const provision::SharedLibrary* const cupti =
      fs::exists(cuda.include() / "cupti.h") ? cuda.library("libcupti") : nullptr;
  std::vector<std::string> options = {"-I", cuda.include()};
  if (cupti != nullptr) options.emplace_back("-DMATRIX_HAS_CUPTI");
  std::vector<std::string> arguments = {builder.compiler(), "-rdynamic", "-Wl,-rpath,$ORIGIN", "-o",
                                        "runner"};
  arguments.push_back(compile(builder, "runner", "cuda" + cuda.version, options));
  append(arguments, runtime_arguments(cuda));
  return builder.step({"runners", "cuda" + cuda.version, {{"command", shell_join(arguments)}}},
                      [&](const fs::path& folder, const BuildRunner::Run& run) {
                        run({arguments});
                        if (cupti != nullptr) fs::create_symlink(cupti->file, folder / "libcupti.so");
                        const auto* const runtime = cuda.library("libcudart");
                        if (runtime != nullptr && cuda.archives("libcudart_static.a").empty())
                          fs::create_symlink(runtime->file, folder / runtime->soname);
                      });
}

PayloadLink compile_payload(BuildRunner& builder, const plan::Cell& cell, const provision::CellTrees& trees,
                            const std::vector<Arch>& gpus, const std::vector<std::string>& parts,
                            Provenance& provenance) {
  provenance.compiler = builder.compiler_version();
  provenance.linker = builder.linker_version(cell.value("linker"));
  std::vector<std::string> options = {"-I", trees.cudnn.include(), "-I", trees.cuda.include()};
  for (const std::string& part : parts) options.push_back("-D" + part);
  const fs::path object = compile(builder, "payload", versions_of(trees), options);
  VendorLink vendor =
      prepare_vendor_link(builder, trees, cell.link, gpus, plan::first_to_link(cell.value("link-order")), {},
                          cell.value("linker"));

  // A build id adds 80 bytes, and hashing for it takes a quarter of a static link's time.
  std::vector<std::string> arguments = {
      builder.compiler(), "-shared", "-o", payload_name,
      "-Wl,-z,defs,--build-id=none,--version-script=exports.map,-rpath,$ORIGIN"};
  append(arguments, linker_option(cell.value("linker")));
  if (cell.value("gc-sections") == "on") arguments.emplace_back("-Wl,--gc-sections");
  arguments.push_back(object);
  append(arguments, vendor.arguments);
  provenance.link_line = shell_join(arguments);
  return {std::move(arguments), std::move(vendor.libraries)};
}

BuiltCell link_payload(BuildRunner& builder, const plan::Cell& cell, const provision::CellTrees& trees,
                       PayloadLink& link) {
  std::string label = versions_of(trees);
  for (const auto& library : link.libraries) label += "-" + name_of(library.mode);
  // Cells that differ only in what they drop share a link.
  const Recipe recipe{
      "payloads",
      label,
      {{"linker", builder.linker_version(cell.value("linker"))}, {"link line", shell_join(link.arguments)}}};
  const fs::path linked = builder.step(recipe, [&](const fs::path& folder, const BuildRunner::Run& run) {
    write_file(folder / "exports.map", payload_exports);
    run({link.arguments});
    link.new_entry = folder;
  });

  BuiltCell built{cell.id, trees.cuda.version, trees.cudnn.version, cell.link, link.libraries};
  built.shipped = shipped_files(builder.store(), {{payload_name, "payload", linked / payload_name}},
                                with_relinked(builder, trees, cell.link), cell.link);
  built.library_folder = gather(builder.store(), cell.id, built.shipped);
  built.dropped = dropped_libraries(trees, cell.link);
  return built;
}

}  // namespace matrix::builder
