#include "core/results/results.hpp"

#include <cmath>
#include <random>

#include "core/formats/json.hpp"
#include "testing/errors.hpp"

namespace matrix::testing {
namespace {

// Fills every field, so that one which is added later is covered too.
template <typename T>
void fill_at_random(T& value, std::mt19937_64& random) {
  using json_detail::is_a;
  if constexpr (NamedEnum<T>) {
    value = static_cast<T>(random() % names_of<T>().size());
  } else if constexpr (is_a<T, std::optional>) {
    if (random() % 4 != 0) fill_at_random(value.emplace(), random);
  } else if constexpr (is_a<T, std::vector>) {
    value.resize(random() % 3);
    for (auto& item : value) fill_at_random(item, random);
  } else if constexpr (is_a<T, std::map>) {
    for (auto count = random() % 3; count > 0; --count) {
      std::string key;
      fill_at_random(key, random);
      fill_at_random(value[key], random);
    }
  } else if constexpr (std::is_aggregate_v<T>) {
    boost::pfr::for_each_field(value, [&](auto& field) { fill_at_random(field, random); });
  } else if constexpr (std::is_same_v<T, bool>) {
    value = random() % 2 == 0;
  } else if constexpr (std::is_floating_point_v<T>) {
    value =
        std::ldexp(std::uniform_real_distribution(-1.0, 1.0)(random), static_cast<int>(random() % 120) - 60);
  } else if constexpr (std::is_integral_v<T>) {
    const uint64_t bits = random();
    value = static_cast<T>(bits >> (random() % 64));
  } else {
    constexpr std::array pieces = {"sm_75",     "9.10", "\"", "\\",   "\n", "\x01",
                                   "</script>", "é",    "😀", "null", " "};
    for (auto count = random() % 4; count > 0; --count) value += pieces.at(random() % pieces.size());
  }
}

TEST(Results, RandomOnesComeBackWhole) {
  std::mt19937_64 random(59802);
  for (int trial = 0; trial < 200; ++trial) {
    Results results;
    fill_at_random(results, random);
    results.format = results_format;
    const Json expected = as_json(results);
    const std::string text = results_json(results);
    ASSERT_EQ(Json::parse(text), expected) << "trial " << trial;
    ASSERT_EQ(as_json(parse_results(text, "r.json")), expected) << "trial " << trial;
    // As another tool might save them: indented, escaped, and with a field of its own.
    Json saved = expected;
    saved["added later"] = {{"list", {1, 2}}};
    ASSERT_EQ(as_json(parse_results(saved.dump(2, ' ', true), "r.json")), expected) << "trial " << trial;
  }
}

TEST(Results, AreReadAsOtherToolsWriteThem) {
  const char* const text = R"({"unknown": [{"name": [null]}], "format": 1,
      "cells": [{"status": "OK", "size": null}, {"size": {"shipped_bytes": 1e3, "increase_bytes": -7}}]})";
  for (const Results& results : {parse_results(text, "r.json"), from_json<Results>(Json::parse(text))}) {
    EXPECT_EQ(results.cells.at(0).status, CellStatus::ok);
    EXPECT_FALSE(results.cells.at(0).size);
    EXPECT_EQ(results.cells.at(1).size.value().shipped_bytes, 1000U);
    EXPECT_EQ(results.cells.at(1).size.value().increase_bytes, -7);
  }
}

TEST(Results, BytesThatAreNotUtf8AreReplaced) {
  EXPECT_EQ(parse_results(results_json({.name = "é \" \n \xFF"}), "r.json").name, "é \" \n \uFFFD");
}

TEST(Results, WhatCannotBeReadIsNamed) {
  const auto refusal_of = [](const char* text) { return error_of([&] { parse_results(text, "r.json"); }); };
  EXPECT_THAT(refusal_of(R"({"cells": 7, "format": 2})"), HasSubstr("upgrade matrix"));
  for (const char* other : {"[]", "{}", R"({"format": 1})", R"({"format": 1.5, "cells": []})"})
    EXPECT_THAT(refusal_of(other), HasSubstr("r.json: not the results of a matrix run")) << other;
  EXPECT_THAT(refusal_of("{} {}"), HasSubstr("not valid JSON"));
  EXPECT_THAT(refusal_of(R"({"format": 1, "cells": {"id": [1]}})"),
              HasSubstr("cells: expected a list, found object"));
  EXPECT_THAT(refusal_of(R"({"format": 1, "cells": [{"status": "okk"}]})"),
              HasSubstr("cells: status: unknown value 'okk'"));
  EXPECT_THAT(refusal_of(R"({"format": 2, "cells": [{}]})"), HasSubstr("upgrade matrix"));
  EXPECT_THAT(refusal_of(R"({"format": 1, "cells": [{"size": {"shipped_bytes": -1}}]})"),
              HasSubstr("r.json: cells: size: shipped_bytes"));
  EXPECT_THAT(refusal_of(R"({"format": 1, "cells": [{"id": "a")"), HasSubstr("r.json: not valid JSON"));
}

}  // namespace
}  // namespace matrix::testing
