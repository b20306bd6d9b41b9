#include "core/system/process.hpp"
#include "matrix/provision/lock_file.hpp"
#include "matrix/provision/provisioner.hpp"
#include "matrix/provision/unpack.hpp"
#include "testing/errors.hpp"
#include "testing/source_tree.hpp"

namespace matrix::testing {

using namespace plan;
using namespace provision;

namespace {

// `script` fills `tar`, an open Python TarFile, with add(NAME, TYPE, LINK TARGET).
Unpacked unpack_tar(const TemporaryFolder& folder, const std::string& script) {
  output_of({{"python3", "-c", R"(import io, sys, tarfile
tar = tarfile.open(sys.argv[1], "w")
def add(name, kind=tarfile.REGTYPE, target=""):
    entry = tarfile.TarInfo(name)
    entry.type, entry.linkname = kind, target
    tar.addfile(entry, io.BytesIO())
)" + script + "\ntar.close()",
              folder / "p.tar"}});
  Store store(folder / "store");
  return obtain_package(store, Catalog(store, {}), {Component::cuda, SourceKind::path},
                        {.name = "p", .location = folder / "p.tar"});
}

TEST(Unpack, NoEntryLeavesItsFolder) {
  const TemporaryFolder folder;
  fs::create_directory(folder / "outside");
  const auto files = unpack_tar(folder, fmt::format(R"(
add("include/crt/../../../../../outside/cuda.h")
add("{0}/include/cuda.h")
add("include/crt", tarfile.SYMTYPE, "{0}")
add("include/crt/host.h")
add("lib/libcublas.so", tarfile.LNKTYPE, "{0}/../p.tar")
)",
                                                    (folder / "outside").string()))
                         .files();
  EXPECT_THAT(list_folder(folder / "outside"), IsEmpty());
  EXPECT_THAT(files, ElementsAre(::testing::Key("include/crt/host.h"), ::testing::Key("include/cuda.h")));
}

TEST(Unpack, RefusesAnEntryPastTheLimitBeforeReadingIt) {
  const TemporaryFolder folder;
  const auto unpack = [&] {
    unpack_tar(
        folder,
        "huge = tarfile.TarInfo('lib/libcublas.so')\nhuge.size = 10**12\ntar.fileobj.write(huge.tobuf())");
  };
  EXPECT_THAT(error_of(unpack), HasSubstr("p.tar: unpacks to more than the limit of 64"));
}

TEST(Layout, EverySourcesFilesLandInOnePlace) {
  for (const char* name : {"cuda/lib64/libcudnn_static.a", "usr/lib/x86_64-linux-gnu/libcudnn_static_v8.a"})
    EXPECT_EQ(place_of(Component::cudnn, name), "lib/libcudnn_static.a");
  EXPECT_EQ(place_of(Component::cudnn, "usr/include/x86_64-linux-gnu/cudnn_v9.h"), "include/cudnn.h");
  EXPECT_EQ(place_of(Component::cudnn, "nvidia/cudnn/include/cudnn_version.h"), "include/cudnn_version.h");
  EXPECT_EQ(place_of(Component::cuda, "targets/x86_64-linux/include/crt/host_config.h"),
            "include/crt/host_config.h");
  EXPECT_EQ(place_of(Component::cuda, "lib/stubs/libcublas.so"), std::nullopt);
  EXPECT_EQ(place_of(Component::cuda, "usr/include/stdio.h"), std::nullopt);
}

TEST(Layout, ALibraryFolderStandsForItsParentWithOrWithoutASlash) {
  const TemporaryFolder folder;
  write_file(folder / "include/cuda_runtime_api.h", "#define CUDART_VERSION 11080\n");
  fs::create_directory(folder / "lib64");
  for (const char* typed : {"lib64", "lib64/"})
    EXPECT_EQ(header_version(Component::cuda, files_in_folder(Component::cuda, folder / typed)).text(),
              "11.8");
}

TEST(Catalog, AnIndexThatCannotBeReadGivesWayToTheLastAnswer) {
  const TemporaryFolder folder;
  const Store store(folder / "store");
  const auto offers_in = [&](const std::string& index, NetworkOptions options) {
    write_file(folder / "linux-64/repodata.json", index);
    setenv("MATRIX_CONDA_CHANNEL", ("file://" + folder.path().string()).c_str(), 1);
    return Catalog(store, options).offers(SourceKind::conda, Component::cudnn, "8");
  };
  const std::string cut_short =
      R"({"packages": {"cudnn-8.9.7-0.conda": {"name": "cudnn", "version": "8.9.7")";
  ASSERT_EQ(offers_in(cut_short + R"(, "sha256": "0"}}})", {}).size(), 1U);
  fs::last_write_time(list_folder(store.root() / "catalog").at(0),
                      fs::file_time_type::clock::now() - std::chrono::hours(48));
  for (const std::string& index : {cut_short, std::string("\x28\xB5\x2F\xFD not what zstd wrote")}) {
    EXPECT_EQ(offers_in(index, {}).size(), 1U);
    EXPECT_THAT(error_of<EnvironmentError>([&] { offers_in(index, {.refresh = true}); }),
                HasSubstr("linux-64/repodata.json"));
  }
  unsetenv("MATRIX_CONDA_CHANNEL");
}

// A channel with CUDA 12.9.0 and 12.9.1, whose dependencies are spelled as conda-forge spells them.
class CondaUpdates : public ::testing::Test {
 protected:
  void SetUp() override {
    Json packages;
    const auto add = [&](const std::string& name, const std::string& version,
                         const std::vector<std::string>& depends) {
      packages[name + "-" + version + "-0.conda"] = {
          {"name", name}, {"version", version}, {"sha256", name + version}, {"depends", depends}};
    };
    for (const auto& [update, build] : {std::pair("12.9.0", "12.9.37"), std::pair("12.9.1", "12.9.79")}) {
      std::vector<std::string> pins;
      for (const std::string name : {"cuda-cudart", "libcublas", "libcufft"})
        pins.push_back(name + " " + build + ".*");
      add("cuda-libraries", update, pins);
      for (const char* name : {"cuda-cudart-dev_linux-64", "cuda-cudart-static_linux-64", "libcublas",
                               "libcublas-dev", "libcufft", "libcufft-dev"})
        add(name, build, {"cuda-version >=12.9,<12.10.0a0"});
    }
    write_json(folder / "linux-64/repodata.json", Json{{"packages.conda", packages}});
    write_file(folder / "noarch/repodata.json", "{}");
    setenv("MATRIX_CONDA_CHANNEL", ("file://" + folder.path().string()).c_str(), 1);
  }
  void TearDown() override { unsetenv("MATRIX_CONDA_CHANNEL"); }

  // "name version" of each download for a project with that CUDA, which calls cuFFT alone.
  std::vector<std::string> downloads(const std::string& version, const std::optional<fs::path>& lock = {}) {
    write_file(folder / "app/app.cu", "#include <cufft.h>\n");
    write_file(folder / "m.yaml",
               "axes: {cuda: " + version +
                   "}\nsources: {cuda: conda}\nproject: {source: app, build: make, artifacts: app}");
    const MatrixFile matrix = read_matrix(folder / "m.yaml");
    auto cells = plan_cells(matrix);
    Store store(folder / "store");
    Provisioner provisioner(store, matrix.sources, {.lock_file = lock});
    provisioner.resolve(cells, true);
    std::vector<std::string> names;
    for (const auto& each : provisioner.downloads())
      names.push_back(each.package.name + " " + each.package.version);
    return names;
  }

  TemporaryFolder folder;
};

TEST_F(CondaUpdates, AnUpdateGetsItsOwnBuildsOfOnlyTheLibrariesInUse) {
  EXPECT_THAT(downloads("12.9.0"),
              ElementsAre("cuda-cudart-dev_linux-64 12.9.37", "cuda-cudart-static_linux-64 12.9.37",
                          "libcufft 12.9.37", "libcufft-dev 12.9.37"));
  EXPECT_THAT(downloads("12.9.1"), ::testing::Contains("libcufft 12.9.79"));
  EXPECT_EQ(downloads("12.9"), downloads("12.9.1"));
}

TEST_F(CondaUpdates, AnOlderLockFileGainsALibraryAndKeepsItsPins) {
  LockFile lock(folder / "m.lock");
  lock.add({Component::cuda, "12.9"},
           {Component::cuda, SourceKind::conda, "12.9", 12, false, {{"pinned", "1", "a"}}});
  lock.save();
  EXPECT_THAT(downloads("12.9", folder / "m.lock"),
              ElementsAre("pinned 1", "libcufft 12.9.79", "libcufft-dev 12.9.79"));
}

TEST(Address, ALinkKeepsTheCredentialsOnlyOnTheSameServer) {
  const Address page{as_folder_url("https://me@corp:p@ss@index.example/simple")};
  EXPECT_EQ(page.follow("../a.whl").url, "https://me%40corp:p%40ss@index.example/a.whl");
  EXPECT_EQ(page.follow("https://index.example/a.whl").url, "https://me%40corp:p%40ss@index.example/a.whl");
  for (const char* link :
       {"https://files.example/a.whl", "http://index.example/a.whl", "https://index.example:8443/a.whl"})
    EXPECT_EQ(page.follow(link).url, link);
}

TEST(NvidiaManifest, Aarch64IsTheServersBuildAndCcclGoesByEitherName) {
  Json manifest;
  for (const std::string name : {"cuda_cudart", "libcublas", "cccl"}) {
    for (const std::string platform : {"linux-x86_64", "linux-aarch64", "linux-sbsa"})
      manifest[name][platform] = {{"relative_path", name + "/" + platform}, {"sha256", std::string(64, '0')}};
  }
  const auto offers = parse_nvidia_manifest(Component::cuda, "13.3.0", manifest.dump(), Cpu::aarch64);
  std::vector<std::string> locations;
  for (const auto& package : offers.at(0).packages) locations.push_back(package.location);
  EXPECT_THAT(locations, ElementsAre("cuda_cudart/linux-sbsa", "cccl/linux-sbsa", "libcublas/linux-sbsa"));
}

TEST(NvidiaManifest, TheEarliestHoldNoToolkit) {
  const char* const text = R"({"fabricmanager": {"450.51.06": {"linux-x86_64": "fabricmanager/a.tar.gz"}}})";
  EXPECT_THAT(parse_nvidia_manifest(Component::cuda, "11.0.3", text), IsEmpty());
}

TEST(NvidiaManifest, AMistakeNamesTheManifest) {
  const auto parse = [](const char* text) {
    return error_of([&] { parse_nvidia_manifest(Component::cudnn, "9.1.0", text); });
  };
  EXPECT_THAT(parse("<html>"), HasSubstr("redistrib_9.1.0.json"));
  EXPECT_THAT(parse(R"({"cudnn": {"linux-x86_64": {"relative_path": "a.tar.xz"}}})"), HasSubstr("no sha256"));
}

// The folder holds cuda/redistrib_*.json and cudnn/redistrib_*.json, as NVIDIA publishes them.
TEST(NvidiaManifest, ReadsTheRealOnes) {
  const auto folder = environment_variable("MATRIX_TEST_MANIFESTS");
  if (!folder) GTEST_SKIP() << "name a folder of NVIDIA's manifests in MATRIX_TEST_MANIFESTS";
  int count = 0;
  for (const auto& file : list_files_below(*folder)) {
    if (!matches_glob("redistrib_*.json", file.filename())) continue;
    SCOPED_TRACE(file);
    ++count;
    const std::string version = split(file.stem().string(), '_').at(1);
    const auto offers = parse_nvidia_manifest(parse_enum<Component>(file.parent_path().filename().string()),
                                              version, read_file(file));
    ASSERT_THAT(offers, Not(IsEmpty()));
    for (const auto& offer : offers) {
      EXPECT_TRUE(Version::of(offer.version).starts_with(Version::of(version)));
      EXPECT_GE(offer.cuda_major, 10);
      for (const auto& package : offer.packages) {
        EXPECT_THAT(package.location, AllOf(HasSubstr("linux-x86_64"), HasSubstr(package.version)));
        EXPECT_GT(package.bytes, 1000U);
      }
    }
  }
  EXPECT_GT(count, 0);
}

TEST(LockFile, OpensFormat1) {
  const LockFile lock(source_file("tests/data/lock-1.json"));
  EXPECT_EQ(lock.find({Component::cudnn, "9.10.1", 11, Cpu::aarch64}), nullptr);
  const Offer* const offer = lock.find({Component::cudnn, "9.10.1", 11});
  ASSERT_NE(offer, nullptr);
  EXPECT_EQ(offer->source, SourceKind::conda);
  EXPECT_EQ(offer->version, "9.10.1.4");
  EXPECT_EQ(offer->packages.at(1).sha256.size(), 64U);
}

TEST(LockFile, RefusesWhatItCannotRead) {
  const TemporaryFolder folder;
  for (const auto& [text, cause] :
       {std::pair(R"({"format": 2, "entries": []})", "newer matrix"), std::pair("{}", "not a lock file")}) {
    write_file(folder / "m.lock", text);
    EXPECT_THAT(error_of([&] { LockFile(folder / "m.lock").save(); }),
                AllOf(HasSubstr("m.lock"), HasSubstr(cause)));
  }
}

}  // namespace
}  // namespace matrix::testing
