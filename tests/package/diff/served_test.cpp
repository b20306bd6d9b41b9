// Which GPUs a package serves, and what a release changes of that.
#include "package/diff/diff.hpp"
#include "package/inspect/summary.hpp"
#include "package/made_up_packages.hpp"
#include "testing/errors.hpp"

namespace matrix::testing {
namespace {

Names errors_in(const std::vector<Problem>& findings) {
  Names lines;
  for (const Problem& finding : findings) {
    if (finding.severity == Severity::error) lines.push_back(finding.kind + ": " + finding.cause);
  }
  return lines;
}

Names errors_on(Arch gpu, const binary::Package& package) {
  return errors_in(package::summarise(package, {{.gpus = {gpu}}}).findings);
}

Names numbered(const std::string& stem, int count) {
  Names names;
  for (int i = 0; i < count; ++i) names.push_back(stem + std::to_string(i));
  return names;
}

// A library with a fatbin for each of these.
binary::Package linked_from(const Names& objects) {
  std::string section;
  for (const std::string& entries : objects) section += fatbin_of(entries);
  return package_of({{"libapp.so", {.sections = {{".nv_fatbin", section}}}}});
}

std::string for_both(const Names& kernels) {
  return sass({75}, kernels) + sass({80}, kernels);
}

TEST(Served, AStrayObjectDoesNotServeAGpuButAFallbackDoes) {
  const Names own = numbered("own", 40);
  EXPECT_THAT(errors_on({75}, linked_from({sass({80}, own), for_both({"helper"})})),
              ElementsAre(HasSubstr("in only 1 of its 41 kernels")));
  EXPECT_THAT(errors_on({75}, linked_from({sass({80}, own), for_both(numbered("fallback", 10))})), IsEmpty());
  EXPECT_THAT(errors_on({75}, linked_from({sass({90, 'a'}, own), for_both({"helper"})})), IsEmpty());
}

TEST(Served, ALinkedInLibraryDoesNotCoverForTheFilesOwnKernels) {
  const Names objects = {sass({80}, {"own"}), for_both(numbered("nameless", 30)),
                         for_both({"_Z20ncclKernel_AllReducev"})};
  EXPECT_THAT(errors_on({75}, linked_from(objects)), ElementsAre(HasSubstr("but for the linked-in NCCL")));
  EXPECT_THAT(errors_on({80}, linked_from(objects)), IsEmpty());
  EXPECT_THAT(errors_on({75}, linked_from({objects[1], objects[2]})), IsEmpty());
}

TEST(Served, NoGpuCodeServesNoGpuWithoutARunTimeCompiler) {
  EXPECT_THAT(errors_on({90}, package_of({{"libops.so", {}}})), ElementsAre(HasSubstr("no GPU code at all")));
  EXPECT_THAT(errors_on({90}, package_of({{"libops.so", {}}, {"libnvrtc.so.12", {}}})), IsEmpty());
}

TEST(Served, AGpuThatLosesMostOfAFilesKernelsIsDropped) {
  const Names own = numbered("own", 40);
  const std::string helpers = for_both(numbered("helper", 10));
  const auto diff = package::diff_packages(linked_from({for_both(own), helpers}),
                                           linked_from({sass({80}, own), helpers}), {});
  EXPECT_THAT(errors_in(diff.new_findings), ElementsAre(HasSubstr("gpu-dropped: libapp.so has code for T4")));
}

TEST(Served, AnotherFilesKernelStandsInOnlyIfItMovedThere) {
  const auto with = [](const std::string& a, const std::string& b) {
    return package_of({{"liba.so", library_of(a)}, {"libb.so", library_of(b)}});
  };
  const std::string k = for_both({"k"});
  const std::string other = for_both({"other"});
  const auto twin = package::diff_packages(with(k, k), with(k, sass({80}, {"k"})), {});
  ASSERT_EQ(twin.lost, 1);
  EXPECT_THAT(twin.lost_kernels[0].files, ElementsAre("libb.so"));
  EXPECT_THAT(errors_in(twin.new_findings), ElementsAre(HasSubstr("gpu-dropped: libb.so")));
  EXPECT_EQ(package::diff_packages(with(k, k + other), with(k, other), {}).lost, 2);
  EXPECT_TRUE(package::diff_packages(with(other, k + other), with(k + other, other), {}).passed);
}

TEST(Releases, ADriverThatRoseIsAnErrorWithNoGpuNamed) {
  const auto diff = package::diff_packages(package_with(sass({80}, {"k"})),
                                           package_with(sass({80}, {"k"}, binary::Compression::zstd)), {});
  EXPECT_THAT(errors_in(diff.new_findings), ElementsAre(HasSubstr("driver-raised")));
  EXPECT_FALSE(diff.passed);
}

TEST(Releases, AFindingThatGotWorseIsNew) {
  const auto with = [](const std::string& ops) {
    return package_of({{"libcudnn.so.9.10.1", {}}, {ops, {}}});
  };
  const binary::Package reference = with("libcudnn_ops.so.9.9.0");
  EXPECT_TRUE(package::diff_packages(reference, reference, {}).passed);
  EXPECT_FALSE(package::diff_packages(reference, with("libcudnn_ops.so.9.1.0"), {}).passed);
}

}  // namespace
}  // namespace matrix::testing
