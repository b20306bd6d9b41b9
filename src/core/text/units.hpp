#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace matrix::inline core {

// Decimal units, always: "705.1 MB".
std::string format_bytes(uint64_t bytes);
// "+89.6 MB", "-1.2 kB", "0 B".
std::string format_byte_change(int64_t change);
// "57,623".
std::string format_count(uint64_t count);
// "1 kernel", "2,048 kernels".
std::string count_of(uint64_t count, std::string_view noun);
// "114.0 µs", or "20.0 ns" for what would show as nothing.
std::string format_microseconds(double microseconds);

// "32MiB", "32 MB", "1.5 GB", "453,246,976". MB is 10^6 and MiB is 2^20; a bare "M" is refused as ambiguous.
uint64_t parse_bytes(std::string_view text);
// "2%" is 0.02. A bare number other than 0 is refused: 0.5 could mean half or half a percent.
double parse_percent(std::string_view text);
// "90", "90s", "5 min", "2h", "250ms".
double parse_seconds(std::string_view text);

// "+3.1%", "-12.0%", or from twice the time upwards "7.81×".
std::string format_ratio(double ratio);
// For a sentence: "takes 3.1% longer", "takes 12.0% less time", "takes 7.81 times as long".
std::string time_phrase(double ratio);
// "+3.1% (+2.5% to +3.8%)".
std::string format_interval(double ratio, double low, double high);

}  // namespace matrix::inline core
