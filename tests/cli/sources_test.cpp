#include <csignal>

#include "cli/mirror.hpp"
#include "core/system/hash.hpp"
#include "matrix/provision/engine.hpp"

namespace matrix::testing {

using namespace plan;
using namespace provision;

namespace {

using ::testing::Contains;
using ::testing::ContainsRegex;
using Sources = WithMirror;

constexpr const char* old_tarball = "cudnn-11.1-linux-x64-v8.0.5.39.tgz";
const std::vector<std::string> on_host = {"--backend", "host"};

bool engine_answers() {
  try {
    return !find_engine().version.empty();
  } catch (const Unavailable&) {
    return false;
  }
}

TEST_F(Sources, StaticCudnnOfEachGenerationLosesKernelsThatMinimalRestores) {
  write_matrix(
      "axes: {cuda: 11.8, cudnn: [8.0.5, 8.9.7, 9.10.1], link: [dynamic, plain, whole, least]}\n"
      "links: {plain: {cudnn: static}, whole: {cudnn: whole-archive}, least: {cudnn: minimal}}",
      fmt::format("{{cuda: nvidia, cudnn: {{8.0.5: '{}/{}', 8.9: nvidia, 9: nvidia}}}}", url("ok"),
                  old_tarball));
  const std::string backend = engine_answers() ? "docker" : "host";
  const auto result = matrix("run", {"--backend", backend});
  ASSERT_EQ(result.status, 0) << result.errors;
  const Json cells = cells_of(result);
  ASSERT_EQ(cells.size(), 12U);
  for (size_t first = 0; first < cells.size(); first += 4) {
    SCOPED_TRACE(cells[first]["id"].dump());
    const auto lost = [&](size_t mode) { return cells[first + mode]["coverage"]["lost"].get<int>(); };
    const auto bytes = [&](size_t mode) {
      return cells[first + mode]["size"]["shipped_bytes"].get<uint64_t>();
    };
    EXPECT_THAT((std::vector{lost(0), lost(1), lost(2), lost(3)}), ElementsAre(0, 10, 0, 0));
    EXPECT_LT(bytes(1), bytes(3));
    EXPECT_LT(bytes(3), bytes(2));
    EXPECT_EQ(cells[first + 1]["backend"], backend);
    EXPECT_EQ(cells[first + 1]["size"]["increase_bytes"], static_cast<int64_t>(bytes(1) - bytes(0)));
    EXPECT_THAT(read_file(folder / "out" / cells[first + 1]["provenance"]["log"].get<std::string>()),
                HasSubstr("-Wl,--start-group"));
  }
  for (const char* name : {"results.json", "report.html"})
    EXPECT_THAT(read_file(folder / "out" / name),
                AllOf(Not(HasSubstr(folder.path().string())), Not(HasSubstr("127.0.0.1"))));
  if (backend == "host") GTEST_SKIP() << "it passed on the host, but no container engine answers";
}

TEST_F(Sources, NvidiaIsNotAskedUntilItsTermsAreAccepted) {
  Command plan = command("plan");
  std::erase(plan.arguments, "--accept-nvidia-license");
  const auto result = run_process(plan);
  EXPECT_EQ(cells_of(result)[0]["status"], "unavailable");
  EXPECT_THAT(first_reason(result),
              AllOf(HasSubstr("--accept-nvidia-license"), HasSubstr("License Agreement")));
  EXPECT_EQ(server->lines().size(), 1U);
}

TEST_F(Sources, PlanListsTheDownloadsUntilFetchHasMadeThem) {
  const auto downloads = [&] { return parse_json(matrix("plan").output, "plan")["downloads"].size(); };
  EXPECT_EQ(downloads(), 3U);
  matrix("fetch", on_host);
  EXPECT_EQ(downloads(), 0U);
}

TEST_F(Sources, ACutDownloadResumes) {
  serve_as("cut");
  EXPECT_EQ(cells_of(matrix("fetch", on_host))[0]["status"], "ok");
  EXPECT_THAT(server->lines(), Contains(ContainsRegex("cuda11-archive.tar.xz from [1-9]")));
  EXPECT_THAT(unfinished_entries(), IsEmpty());
}

TEST_F(Sources, ABusyServerIsAskedAgain) {
  serve_as("busy");
  const auto result = matrix("fetch", on_host);
  EXPECT_EQ(cells_of(result)[0]["status"], "ok");
  EXPECT_THAT(result.errors, HasSubstr("429; trying again"));
}

TEST_F(Sources, AMirrorNeedNotListItsFolders) {
  serve_as("unlisted");
  EXPECT_EQ(cells_of(matrix("fetch", on_host))[0]["status"], "ok");
}

TEST_F(Sources, AWrongOrMissingArchiveFailsAndLeavesNothing) {
  for (const auto& [mode, cause] : {std::pair("corrupt", "not the expected"), std::pair("gone", "404")}) {
    environment["MATRIX_NVIDIA_MIRROR"] = replace_all(url(mode), "//", "//user:hunter2@");
    const auto result = matrix("run", on_host);
    EXPECT_EQ(result.status, exit_environment_failed);
    EXPECT_THAT(first_reason(result), HasSubstr(cause));
    EXPECT_THAT(unfinished_entries(), IsEmpty());
    EXPECT_THAT(list_folder(store / "packages"), IsEmpty());
    std::string written = result.errors;
    for (const auto& file : list_files_below(folder.path())) written += read_file(file);
    EXPECT_THAT(written, Not(HasSubstr("hunter2")));
  }
}

TEST_F(Sources, AnInterruptedDownloadResumesInTheNextRun) {
  serve_as("slow");
  Background first(command("fetch", on_host));
  wait_until([&] {
    return fs::exists(store / "downloads") &&
           std::ranges::any_of(list_files_below(store / "downloads"),
                               [](const auto& file) { return fs::file_size(file) > 0; });
  });
  first.signal(SIGINT);
  EXPECT_EQ(first.wait().status, exit_interrupted);
  serve_as("ok");
  EXPECT_EQ(cells_of(matrix("fetch", on_host))[0]["status"], "ok");
  EXPECT_THAT(server->lines(), Contains(ContainsRegex("^/ok/.* from [1-9]")));
}

TEST_F(Sources, ADownloadThatFailedResumesInTheNextRun) {
  serve_as("down");
  EXPECT_EQ(matrix("fetch", on_host).status, exit_environment_failed);
  serve_as("ok");
  EXPECT_EQ(cells_of(matrix("fetch", on_host))[0]["status"], "ok");
  EXPECT_THAT(server->lines(), Contains(ContainsRegex("^/ok/.* from [1-9]")));
}

TEST_F(Sources, OtherContentBehindAUrlWithoutAChecksumIsBuiltAnew) {
  const fs::path tarball = folder / old_tarball;
  fs::copy_file(fixture / "mirror" / old_tarball, tarball);
  write_matrix("axes: {cuda: 11.8, cudnn: 8.0.5}",
               fmt::format("{{cuda: nvidia, cudnn: 'file://{}'}}", tarball.string()));
  const auto trees = [&] {
    EXPECT_EQ(matrix("fetch", on_host).status, 0);
    return list_folder(store / "trees").size();
  };
  const size_t at_first = trees();
  fs::remove_all(store / "packages");
  EXPECT_EQ(trees(), at_first);
  fs::remove_all(store / "packages");
  write_file(tarball, read_file(tarball) + std::string(512, '\0'));
  EXPECT_EQ(trees(), at_first + 1);
}

TEST_F(Sources, OfflineAsksNobody) {
  const std::vector<std::string> offline = {"--backend", "host", "--offline"};
  EXPECT_THAT(first_reason(matrix("fetch", offline)), HasSubstr("matrix fetch"));
  EXPECT_EQ(server->lines().size(), 1U);
  matrix("fetch", on_host);
  const size_t requests = server->lines().size();
  EXPECT_EQ(cells_of(matrix("fetch", offline))[0]["status"], "ok");
  EXPECT_EQ(server->lines().size(), requests);
}

TEST_F(Sources, ALockFilePinsChecksumsAndNamesNoHost) {
  const std::vector<std::string> locked = {"--backend", "host", "--lock", "m.lock"};
  matrix("fetch", locked);
  const std::string lock = read_file(folder / "m.lock");
  EXPECT_THAT(lock, AllOf(HasSubstr("9.10.1.4"), Not(HasSubstr("127.0.0.1"))));
  const std::string checksum =
      parse_json(lock, "lock")["entries"][1]["offer"]["packages"][0]["sha256"].get<std::string>();
  write_file(folder / "m.lock", replace_all(lock, checksum, sha256("another")));
  EXPECT_THAT(first_reason(matrix("fetch", locked)), HasSubstr("has the SHA-256 " + checksum));
}

TEST_F(Sources, AnOwnCopyMustBeWhatItIsSaidToBe) {
  const fs::path tarball = fixture / "mirror" / old_tarball;
  const auto fetch = [&](const std::string& version, const std::string& source) {
    write_matrix("axes: {cuda: 11.8, cudnn: " + version + "}", "{cuda: nvidia, cudnn: " + source + "}");
    return first_reason(matrix("fetch", on_host));
  };
  const auto with_checksum = [&](const std::string& checksum) {
    return fmt::format("{{path: '{}', sha256: {}}}", tarball.string(), checksum);
  };
  EXPECT_EQ(fetch("8.0.5", with_checksum(sha256_of_file(tarball))), R"("")");
  EXPECT_EQ(fetch("8.0", (fixture / "8.0.5").string()), R"("")");
  EXPECT_THAT(fetch("8.0.5", with_checksum(sha256(""))), HasSubstr("not the expected"));
  EXPECT_THAT(fetch("8.2.1", tarball), HasSubstr("holds cuDNN 8.0.5, not 8.2.1"));
  EXPECT_THAT(fetch("8.0.5", "./absent.tgz"), HasSubstr("does not exist"));
}

TEST_F(Sources, VersionsListsWhatTheMirrorHas) {
  environment["MATRIX_CACHE"] = store;
  matrix("plan");
  const auto result =
      run_matrix({"versions", "cudnn", "9.10.1", "--accept-nvidia-license", "--offline"}, environment);
  EXPECT_THAT(result.output, AllOf(ContainsRegex("9.10.1.4 +11 +nvidia +shared, static"),
                                   ContainsRegex("9.10.1.4 +12 +nvidia")));
  const auto filtered = [&](const char* source) {
    return run_matrix({"versions", "static", source, "cuDNN=9.10.1", "--accept-nvidia-license", "--offline"},
                      environment)
        .output;
  };
  EXPECT_THAT(filtered("nvidia"), AllOf(HasSubstr("9.10.1.4"), Not(HasSubstr("8.9"))));
  EXPECT_EQ(filtered("pip"), "No source has that.\n");
}

TEST_F(Sources, AnImageSuppliesTheCompilerAndTheLibraries) {
  if (!engine_answers()) GTEST_SKIP() << "no container engine answers";
  const Engine engine = find_engine();
  ASSERT_EQ(matrix("fetch", {"--backend", "docker"}).status, 0);
  const std::string base =
      split(engine.output({"images", "--format", "{{.Repository}}:{{.Tag}}", "matrix-build"}), '\n').at(0);
  const fs::path context = folder / "context";
  for (const char* part : {"cuda", "9.10.1"}) {
    fs::create_directories(context / "cuda");
    fs::copy(fixture / part, context / "cuda", fs::copy_options::recursive | fs::copy_options::copy_symlinks);
  }
  // As in NVIDIA's cuDNN 9 images.
  for (const auto& archive : fixture_archives(fixture / "9.10.1"))
    fs::remove(context / "cuda/lib" / archive.filename());
  write_file(context / "Dockerfile", "FROM " + base + "\nCOPY cuda /usr/local/cuda-11.8\n");
  const std::string image = new_container_name() + ":devel";
  engine.output({"build", "--quiet", "--tag", image, context});
  const std::string id = *engine.image_id(image);
  write_matrix(
      "axes: {cuda: 11.8, cudnn: 9.10.1, link: [dynamic, plain]}\nlinks: {plain: {cudnn: static}}\nimage: " +
          image,
      fmt::format("{{cuda: {{image: '{0}'}}, cudnn: {{image: '{0}'}}}}", image));
  const auto result = matrix("run");
  engine.output({"rmi", image});
  const Json cells = cells_of(result);
  EXPECT_EQ(cells[0]["status"], "ok") << result.errors;
  EXPECT_THAT(cells[0]["provenance"]["image"].dump(), HasSubstr(id));
  EXPECT_THAT(cells[1]["reason"].dump(), HasSubstr("the image has no static cuDNN"));
  EXPECT_THAT(first_reason(matrix("plan", {"--offline"})), HasSubstr("is not on this machine"));
}

}  // namespace
}  // namespace matrix::testing
