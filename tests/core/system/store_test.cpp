#include "core/system/store.hpp"

#include <atomic>

#include <sys/wait.h>
#include <unistd.h>

#include "core/system/parallel.hpp"
#include "testing/errors.hpp"

namespace matrix::testing {
namespace {

fs::path obtain_text(Store& store, const std::string& label, const std::string& text) {
  return store.obtain({"things", label, {{"text", text}}}, [&](const fs::path& entry) {
    write_file(entry / "text", text);
  }) / "text";
}

TEST(Store, MakesAnEntryOnceHoweverManyAskForIt) {
  const TemporaryFolder root;
  std::atomic<int> made = 0;
  const auto ask = [&](size_t) {
    Store(root.path()).obtain({"things", "one"}, [&](const fs::path&) { ++made; });
  };
  parallel_for(8, ask, 8);
  EXPECT_EQ(made, 1);
}

// Another name would make every user download and build everything again.
TEST(Store, AnEntrysNameStays) {
  const TemporaryFolder root;
  Store store(root.path());
  EXPECT_EQ(obtain_text(store, "a/b 1.0", "x").parent_path(),
            store.root() / "things/a_b_1.0-f23ec3b615fdcf68");
}

TEST(Store, AFailedMakingLeavesNothing) {
  const TemporaryFolder root;
  Store store(root.path());
  const auto fail = [](const fs::path& entry) {
    write_file(entry / "half", "x");
    throw EnvironmentError("no luck");
  };
  EXPECT_EQ(error_of<EnvironmentError>([&] { store.obtain({"things", "one"}, fail); }), "no luck");
  EXPECT_THAT(list_folder(root / "things"), IsEmpty());
}

TEST(Store, NoticesEachKindOfDamage) {
  const std::vector<std::function<void(const fs::path&)>> damages = {
      [](const fs::path& file) { fs::remove(file); }, [](const fs::path& file) { fs::resize_file(file, 2); },
      [](const fs::path& file) {
        write_file(file, "wrong");
        fs::last_write_time(file, fs::last_write_time(file) + std::chrono::seconds(1));
      },
      [](const fs::path& file) { write_file(file.parent_path() / ".entry.json", "{"); }};
  for (const auto& damage : damages) {
    const TemporaryFolder root;
    Store first(root.path());
    damage(obtain_text(first, "one", "right"));
    Store second(root.path());
    EXPECT_EQ(read_file(obtain_text(second, "one", "right")), "right");
  }
}

TEST(Store, GcRemovesTheLeastRecentlyUsedAndNothingElse) {
  const TemporaryFolder root;
  write_file(root / "build/serde-0123456789abcdef/1.o", "mine");
  std::vector<fs::path> files;
  for (const char* label : {"old", "new"}) {
    Store finished(root.path());
    files.push_back(obtain_text(finished, label, std::string(100'000, 'x')));
  }
  fs::last_write_time(files[0].parent_path() / ".entry.json",
                      fs::file_time_type::clock::now() - std::chrono::hours(1));
  const Store collector(root.path());
  EXPECT_EQ(collector.collect_garbage(0, true).removed_entries, 2U);
  EXPECT_EQ(collector.collect_garbage(300'000, false).removed_entries, 1U);
  EXPECT_FALSE(fs::exists(files[0]));

  Store running(root.path());
  obtain_text(running, "new", std::string(100'000, 'x'));
  EXPECT_GT(collector.collect_garbage(0, false).in_use_bytes, 100'000U);
  EXPECT_TRUE(fs::exists(files[1]));
  EXPECT_TRUE(fs::exists(root / "build/serde-0123456789abcdef/1.o"));
}

// The kernel's own count, over all of this process's descriptors.
size_t locks_held() {
  size_t locks = 0;
  for (const auto& descriptor : list_folder("/proc/self/fdinfo")) {
    if (!fs::exists(descriptor)) continue;
    for (const auto& line : split(read_file(descriptor), '\n')) locks += line.starts_with("lock:") ? 1 : 0;
  }
  return locks;
}

TEST(Store, ALargeRunHoldsFewLocksAndGcStillSparesAllThatItUses) {
  const TemporaryFolder root;
  const Store collector(root.path());
  {
    Store finished(root.path());
    obtain_text(finished, "unused", "x");
  }
  {
    Store running(root.path());
    for (int i = 0; i < 700; ++i) obtain_text(running, "used", std::to_string(i));
    EXPECT_LT(locks_held(), 700U);
    EXPECT_EQ(collector.collect_garbage(0, false).removed_entries, 1U);
  }
  EXPECT_EQ(collector.collect_garbage(0, false).removed_entries, 700U);
}

TEST(Store, DiscardsAnEntryUnlessAnotherRunUsesIt) {
  const TemporaryFolder root;
  Store store(root.path());
  const fs::path file = obtain_text(store, "one", "x");
  {
    Store other(root.path());
    obtain_text(other, "one", "x");
    store.discard(file.parent_path());
    EXPECT_TRUE(fs::exists(file));
  }
  store.discard(obtain_text(store, "one", "x").parent_path());
  EXPECT_THAT(list_folder(root / "things"), IsEmpty());
  EXPECT_EQ(read_file(obtain_text(store, "one", "x")), "x");
}

TEST(Store, GcRemovesWhatAKilledRunLeftEvenIfItIsReadOnly) {
  const TemporaryFolder root;
  fs::permissions(root.path(), fs::perms::all);
  // Permissions mean nothing to root.
  const auto as_a_user = [](const std::function<void()>& work) {
    const pid_t child = fork();
    if (child == 0) {
      if (geteuid() == 0 && setuid(65534) != 0) _exit(2);
      try {
        work();
      } catch (...) {
        _exit(1);
      }
      _exit(0);
    }
    int status = -1;
    waitpid(child, &status, 0);
    return status;
  };
  ASSERT_EQ(as_a_user([&] {
              Store store(root.path());
              store.obtain({"things", "one"}, [&](const fs::path& entry) {
                write_file(entry / "module/file", "x");
                write_file(store.download_folder(entry) / "part", "x");
                fs::permissions(entry / "module", fs::perms::owner_read | fs::perms::owner_exec);
                _exit(0);
              });
            }),
            0);
  ASSERT_EQ(list_folder(root / "things").size(), 1U);
  EXPECT_EQ(as_a_user([&] { Store(root.path()).collect_garbage(1'000'000, false); }), 0);
  for (const char* folder : {"things", "downloads", ".unfinished"})
    EXPECT_THAT(list_folder(root / folder), IsEmpty()) << folder;
}

}  // namespace
}  // namespace matrix::testing
