#include "link/minimal/link_files.hpp"

#include "core/system/assets.hpp"
#include "core/system/files.hpp"
#include "core/system/hash.hpp"
#include "core/system/parallel.hpp"
#include "core/text/strings.hpp"

namespace matrix::link {

std::string response_line(std::string_view word) {
  return backslashed(word, " \t\r\n'\"\\") + "\n";
}

std::string cmake_text(std::string_view text) {
  return "\"" + backslashed(text, "\"\\$") + "\"";
}

fs::path write_response_file(const std::vector<ChosenMember>& members, const std::vector<fs::path>& archives,
                             const fs::path& folder) {
  std::string text;
  for (const auto& object : extract_members(members, folder / "objects"))
    text += response_line(fs::absolute(object).string());
  // The archives follow, for what the members pull in, so that the file works at either end of a link line.
  // Several may refer to each other, and come twice.
  const int rounds = members.empty() ? 0 : archives.size() > 1 ? 2 : 1;
  for (int round = 0; round < rounds; ++round) {
    for (const auto& archive : archives) text += response_line(fs::absolute(archive).string());
  }
  fs::path file = folder / "minimal.rsp";
  write_file(file, text);
  return file;
}

fs::path write_cmake_file(const std::vector<ChosenMember>& members, const std::vector<fs::path>& archives,
                          const fs::path& folder) {
  std::vector<std::string> hashes(archives.size());
  parallel_for(archives.size(), [&](size_t index) { hashes[index] = sha256_of_file(archives[index]); });
  std::string answer;
  for (size_t index = 0; index < archives.size(); ++index) {
    answer += fmt::format("  _matrix_archive({} {})\n", cmake_text(fs::absolute(archives[index]).string()),
                          hashes[index]);
    for (size_t place = 0; place < members.size(); ++place) {
      const ChosenMember& member = members[place];
      if (member.archive != archives[index]) continue;
      answer += fmt::format("  _matrix_member({} {} {})\n", cmake_text(member.name), member.occurrence,
                            object_name(place, member));
    }
  }
  fs::path file = folder / "minimal.cmake";
  write_file(file, replace_all(read_file(asset("data/minimal.cmake.in")), "@answer@\n", answer));
  return file;
}

}  // namespace matrix::link
