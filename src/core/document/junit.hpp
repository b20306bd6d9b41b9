// JUnit XML, as CI systems read it.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace matrix::inline core {

// A `failure` is a check that did not hold; an `error` is something that could not be checked.
enum class JunitOutcome { passed, failure, error, skipped };

struct JunitCase {
  std::string name;
  JunitOutcome outcome = JunitOutcome::passed;
  std::string message;
  std::string details;
  std::optional<double> seconds;
};

struct JunitSuite {
  std::string name;
  std::vector<JunitCase> cases;
};

// CI systems keep one test of a name, so a name that a suite repeats gets a number.
std::string junit_xml(const std::string& name, const std::vector<JunitSuite>& suites);

// Stays text in XML and HTML, within an attribute too. What XML cannot hold becomes U+FFFD.
std::string xml_text(std::string_view text);

}  // namespace matrix::inline core
