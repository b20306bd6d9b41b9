#include "core/binary/packages/tree_reader.hpp"

#include <algorithm>
#include <deque>

#include <fcntl.h>
#include <sys/stat.h>

#include "core/binary/packages/container_image.hpp"
#include "core/binary/packages/installed.hpp"
#include "core/system/files.hpp"
#include "core/system/interrupt.hpp"
#include "core/system/mapped_file.hpp"
#include "core/system/progress.hpp"
#include "core/text/strings.hpp"
#include "core/text/units.hpp"

namespace matrix::binary {
namespace {

constexpr size_t telling_bytes = 4096;
// A larger binary from a package goes through a temporary file, whose pages the kernel can reclaim.
constexpr size_t most_bytes_in_memory = 16 << 20;
// For that file. The largest real ones are 2 to 3 GB.
constexpr uint64_t max_binary_bytes = 8'000'000'000;
constexpr size_t most_script_bytes = 256 << 10;
constexpr int max_nesting = 3;
constexpr uint64_t max_files = 2'000'000;
constexpr uint64_t max_total_bytes = 256'000'000'000;

// CUDA has no 32-bit platform, so among other files such a binary is just data.
bool may_hold_gpu_code(Bytes start, const std::string& name) {
  return is_elf(start) ? is_elf64(start) : is_binary(start) || is_ptx_file(start, name);
}

bool ends_with_any(const std::string& name, std::initializer_list<std::string_view> endings) {
  return std::ranges::any_of(endings, [&](std::string_view ending) { return name.ends_with(ending); });
}

// A kind of package that is not read, or a binary that is compressed by itself.
bool stays_closed(const std::string& path) {
  const fs::path name = lower(fs::path(path).filename().string());
  if (ends_with_any(name, {".rpm", ".7z", ".sif", ".squashfs", ".tar.lz4"})) return true;
  const std::string inner = name.stem();
  return ends_with_any(name, {".gz", ".xz", ".bz2", ".zst", ".lz4"}) &&
         (ends_with_any(inner, {".so", ".dll", ".a", ".cubin", ".fatbin", ".ptx"}) ||
          matches_glob("*.so.[0-9]*.*", inner));
}

bool is_description(const std::string& name, Bytes start) {
  return is_install_record(name) || name == loader_cache_file || is_image_index(name) ||
         (is_image_blob(name) && start.starts_with('{'));
}

// Empty unless this Python code loads a library itself, which the libraries' search paths then need not find.
std::string loading_script(Bytes code) {
  constexpr std::array calls{"CDLL(", "LoadLibrary(", "load_library(", "dlopen(", "load_nvidia_dynamic_lib"};
  return std::ranges::any_of(calls, [&](Bytes call) { return find_bytes(code, call) != Bytes::npos; })
             ? lower(code)
             : "";
}

void spool(Bytes held, PackageEntry& entry, const fs::path& file) {
  const FileDescriptor output(file, O_WRONLY | O_CREAT | O_EXCL, 0600);
  uint64_t written = 0;
  for (Bytes block = held; !block.empty(); block = entry.read_block()) {
    check_member_size(entry.name, written += block.size());
    output.write_all(block);
  }
}

}  // namespace

std::string tree_path(const fs::path& path) {
  std::string text = ("/" / path).lexically_normal().relative_path();
  if (text.ends_with('/')) text.pop_back();
  return text;
}

bool is_container(const std::string& name) {
  return is_package(name) || ends_with_any(lower(name), {".jar", ".egg", ".nupkg", ".txz", ".tbz2"});
}

void check_member_size(const std::string& name, uint64_t bytes) {
  if (bytes <= max_binary_bytes) return;
  throw InputError("{} unpacks to more than the limit of {} for one binary", name,
                   format_bytes(max_binary_bytes));
}

void check_unpacked_size(uint64_t bytes) {
  if (bytes > max_total_bytes)
    throw InputError("the input unpacks to more than the limit of {}", format_bytes(max_total_bytes));
}

struct TreeReader::FolderWalk {
  FileTree tree;
  std::map<std::pair<dev_t, ino_t>, std::string> names;
  // They come last, so that a file goes by its own name.
  std::deque<std::pair<fs::path, std::string>> links;
  fs::path root;
  uint64_t bytes = 0;
};

// A file that cannot be reached is left for whoever opens it to refuse.
bool TreeReader::first_visit(const fs::path& file) {
  struct stat status{};
  return ::stat(file.c_str(), &status) != 0 || seen_.emplace(status.st_dev, status.st_ino).second;
}

FileTree TreeReader::read_folder(const fs::path& folder, uint64_t& stored_bytes) {
  FolderWalk state{.root = fs::canonical(folder)};
  try {
    walk(folder, "", state);
    for (; !state.links.empty(); state.links.pop_front()) {
      const auto& [path, name] = state.links.front();
      visit(path, name, state);
    }
  } catch (const fs::filesystem_error& error) {
    throw InputError("cannot read all of {}: {}: {}", folder.string(), error.path1().string(),
                     error.code().message());
  }
  if (state.tree.empty()) throw InputError("{}: the folder holds no files", folder.string());
  stored_bytes += state.bytes;
  return std::move(state.tree);
}

void TreeReader::walk(const fs::path& folder, const std::string& prefix, FolderWalk& state) {
  for (const fs::path& path : std::set<fs::path>(fs::directory_iterator(folder), fs::directory_iterator())) {
    const std::string name = prefix + path.filename().string();
    if (fs::is_symlink(path)) {
      state.links.emplace_back(path, name);
    } else {
      visit(path, name, state);
    }
  }
}

void TreeReader::visit(const fs::path& path, const std::string& name, FolderWalk& state) {
  throw_if_interrupted();
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0) {
    notes_.push_back(fmt::format("{} leads nowhere", name));
    return;
  }
  const auto [first, is_new] = state.names.try_emplace({status.st_dev, status.st_ino}, name);
  if (!is_new) {
    state.tree[name] = {.target = first->second};
  } else if (S_ISDIR(status.st_mode) && fs::is_symlink(path) &&
             !state.root.lexically_relative(fs::canonical(path)).string().starts_with("..")) {
    notes_.push_back(fmt::format("{} leads back to a folder that holds it, and is not followed", name));
  } else if (!first_visit(path)) {
    return;
  } else if (S_ISDIR(status.st_mode)) {
    if (fs::is_symlink(path))
      notes_.push_back(fmt::format("{} is a link to a folder outside, whose files count", name));
    walk(path, name + "/", state);
  } else if (S_ISREG(status.st_mode)) {
    const auto content =
        std::make_shared<FileContent>(FileContent{.bytes = static_cast<uint64_t>(status.st_size)});
    count(0);
    state.bytes += content->bytes;
    if (content->bytes > 0) read_file_on_disk(path, name, *content);
    state.tree[name] = {content};
  }
}

void TreeReader::read_file_on_disk(const fs::path& file, const std::string& name, FileContent& content) {
  const MappedFile mapped(file);
  const Bytes bytes = mapped.bytes();
  if (is_description(name, bytes)) {
    content.text = bytes.substr(0, most_bytes_in_memory);
  } else if (name.ends_with(".py")) {
    content.text = loading_script(bytes.substr(0, most_script_bytes));
  } else if (is_container(name) || is_image_blob(name)) {
    open_inner(content, [&] { return read_package_file(file); });
  } else if (may_hold_gpu_code(bytes, name)) {
    read_binary(bytes, name, fs::canonical(file), content);
  } else if (stays_closed(name)) {
    content.unread = "matrix does not open this kind of file";
  }
}

FileTree TreeReader::read_package_file(const fs::path& file) {
  const MappedFile mapped(file);
  if (mapped.bytes().empty()) throw InputError("{}: the file is empty", file.string());
  const std::vector<ZipMember> members = read_zip_directory(mapped.bytes());
  // libarchive stays the judge of what the file holds. A name that occurs twice is left to it alone.
  std::map<Bytes, const ZipMember*> directory;
  for (const ZipMember& member : members) {
    const auto [place, is_new] =
        directory.emplace(Bytes(member.name).substr(member.name.starts_with("./") ? 2 : 0), &member);
    if (!is_new) place->second = nullptr;
  }
  Progress progress("reading " + file.filename().string(), mapped.bytes().size(), Progress::Unit::bytes);
  FileTree tree;
  try {
    for_each_package_entry(
        file,
        [&](PackageEntry& entry) {
          const auto found = directory.find(entry.name);
          const ZipMember* const member = found == directory.end() ? nullptr : found->second;
          add_entry(entry, member != nullptr && member->bytes == entry.bytes ? member : nullptr, tree);
        },
        [&](uint64_t done) { progress.set(done); });
  } catch (const InputError& error) {
    if (Bytes(error.what()).starts_with(file.string())) throw;
    throw InputError("{}: {}", file.string(), error.what());
  }
  inflater_.release();
  return tree;
}

void TreeReader::add_entry(PackageEntry& entry, const ZipMember* zipped, FileTree& tree) {
  const std::string name = tree_path(entry.name);
  count(entry.bytes);
  TreeNode node;
  if (entry.kind == PackageEntry::Kind::symlink) {
    node.target = tree_path(fs::path(name).parent_path() / entry.link_target);
  } else if (entry.kind == PackageEntry::Kind::hard_link) {
    node.target = tree_path(entry.link_target);
    // GNU tar writes a file that it is given twice as a link to itself.
    if (node.target == name) return;
    if (const auto original = tree.find(node.target); original != tree.end())
      node.content = original->second.content;
  } else {
    node.content = std::make_shared<FileContent>(FileContent{.bytes = entry.bytes});
    if (zipped != nullptr) {
      node.content->stored_bytes = zipped->packed.size();
      node.content->hash = zipped->crc;
    }
    if (entry.bytes > 0) read_entry(entry, name, zipped, *node.content);
  }
  if (const auto earlier = tree.find(name);
      earlier != tree.end() && earlier->second.content && earlier->second.content->binary)
    notes_.push_back(fmt::format("{} is stored twice; the later one counts, as when it is unpacked", name));
  tree[name] = std::move(node);
}

void TreeReader::read_entry(PackageEntry& entry, const std::string& name, const ZipMember* zipped,
                            FileContent& content) {
  const bool deflated = zipped != nullptr && zipped->method == ZipMethod::deflated;
  // libarchive would inflate this much to give its first bytes.
  constexpr uint64_t first_block_bytes = 256 << 10;
  const bool small = deflated && entry.bytes <= first_block_bytes;
  std::string held(small ? inflater_.inflate(*zipped) : Bytes());
  if (small) entry.read_block = [] { return Bytes(); };
  const auto hold = [&](size_t bytes) {
    for (Bytes block; held.size() < bytes && !(block = entry.read_block()).empty();) held += block;
  };
  hold(telling_bytes);
  if (is_description(name, held)) {
    hold(most_bytes_in_memory);
    content.text = std::move(held);
  } else if (name.ends_with(".py")) {
    hold(most_script_bytes);
    content.text = loading_script(held);
  } else if (is_image_blob(name)) {
    open_inner(content, [&] {
      FileTree layer;
      for_each_inner_entry(entry, held, [&](PackageEntry& inner) { add_entry(inner, nullptr, layer); });
      return layer;
    });
  } else if (is_container(name)) {
    open_inner(content, [&] {
      const TemporaryFolder folder;
      // The ending tells its kind.
      const fs::path file = folder / ("package" + fs::path(name).extension().string());
      spool(held, entry, file);
      return read_package_file(file);
    });
  } else if (may_hold_gpu_code(held, name)) {
    check_member_size(name, entry.bytes);
    if (deflated && !small) return read_binary(inflater_.inflate(*zipped), name, {}, content);
    hold(most_bytes_in_memory);
    if (held.size() < most_bytes_in_memory) return read_binary(held, name, {}, content);
    const TemporaryFolder folder;
    spool(held, entry, folder / "binary");
    read_binary(MappedFile(folder / "binary").bytes(), name, {}, content);
  } else if (stays_closed(name)) {
    content.unread = "matrix does not open this kind of file";
  }
}

void TreeReader::read_binary(Bytes bytes, const std::string& name, const fs::path& place,
                             FileContent& content) {
  try {
    Inventory binary = read_inventory(bytes, name, depth_, place);
    if (binary.linked() && is_elf(bytes) && depth_ != Depth::layout)
      content.linkage = naming_errors(name, [&] { return read_linkage(ElfFile(bytes)); });
    if (binary.imported_dlls) content.linkage = Linkage{.needed = *binary.imported_dlls};
    if (visit_) visit_(content.hash = std::hash<Bytes>()(bytes), bytes, binary);
    content.binary = std::move(binary);
  } catch (const InputError& error) {
    content.error = error.what();
  }
}

// A package within that cannot be opened spoils only itself.
void TreeReader::open_inner(FileContent& content, const std::function<FileTree()>& read) {
  if (nesting_ == max_nesting) {
    content.unread = fmt::format("it lies within more than the limit of {} packages", max_nesting);
    return;
  }
  ++nesting_;
  try {
    content.inner = read();
  } catch (const InputError& error) {
    content.unread = error.what();
  }
  --nesting_;
  count(0);
}

void TreeReader::count(uint64_t bytes) {
  if (++files_ > max_files)
    throw InputError("the input has more than the limit of {} files", format_count(max_files));
  check_unpacked_size(unpacked_bytes_ += bytes);
}

}  // namespace matrix::binary
