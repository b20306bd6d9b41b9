#include "core/formats/json.hpp"

#include <cmath>

#include "core/system/files.hpp"
#include "core/text/text_file.hpp"

namespace matrix::inline core {
namespace {

using json_detail::Scalar;
using json_detail::Slot;

// A type of iterator that no other file uses, so that the linker keeps this file's optimised parser.
const unsigned char* bytes_of(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

InputError syntax_error(std::string_view origin, std::string_view message) {
  return InputError("{}: not valid JSON: {}", origin, message.substr(message.find("] ") + 2));
}

// Takes the events of nlohmann's parser. It reads on past a value of the wrong type, since the format number
// that explains it may come later.
class Filler {
 public:
  Filler(const Slot& root, std::string_view origin, std::string_view wanted_key)
      : next_(root), origin_(origin), wanted_key_(wanted_key) {}

  bool null() {
    const Slot slot = take();
    if (slot.reset == nullptr) return refuse(slot, "null");
    slot.reset(slot.holder);
    return true;
  }
  bool boolean(bool value) { return set(value, "boolean"); }
  bool number_integer(int64_t value) { return set(value, "number"); }
  bool number_unsigned(uint64_t value) {
    if (open_.size() == 1 && open_[0].key == "format") format = std::min<uint64_t>(value, INT64_MAX);
    return set(value, "number");
  }
  bool number_float(double value, const std::string& /*typed*/) { return set(value, "number"); }
  bool string(const std::string& value) { return set(std::string_view(value), "string"); }
  static bool binary(Json::binary_t& /*bytes*/) { return false; }
  bool parse_error(size_t /*place*/, const std::string& /*token*/, const Json::exception& error) const {
    throw syntax_error(origin_, error.what());
  }

  bool start_array(size_t /*size*/) {
    const Slot list = take();
    return open(list, list.item != nullptr, "array");
  }
  bool start_object(size_t /*size*/) {
    const Slot object = take();
    return open(object, object.entry != nullptr || !object.fields.empty(), "object");
  }
  bool end_array() { return end_object(); }
  bool end_object() {
    open_.pop_back();
    next_ = {};
    return true;
  }

  bool key(const std::string& name) {
    auto& [object, field_name] = open_.back();
    if (open_.size() == 1 && name == wanted_key_) has_wanted_key = true;
    const auto field = std::ranges::find(object.fields, name, &Slot::Field::first);
    if (field != object.fields.end()) {
      field_name = field->first;
      next_ = field->second(object.target);
    } else {
      field_name = {};
      next_ = object.entry != nullptr ? object.entry(object.target, name) : Slot();
    }
    return true;
  }

  // The same events, from a tree.
  bool replay(const Json& json) {
    if (json.is_structured()) {
      json.is_array() ? start_array(0) : start_object(0);
      for (auto item = json.begin(); item != json.end(); ++item) {
        if (json.is_object()) key(item.key());
        replay(*item);
      }
      return end_object();
    }
    if (json.is_string()) return string(json.get_ref<const std::string&>());
    if (json.is_boolean()) return boolean(json.get<bool>());
    if (json.is_number_unsigned()) return number_unsigned(json.get<uint64_t>());
    if (json.is_number_integer()) return number_integer(json.get<int64_t>());
    return json.is_number() ? number_float(json.get<double>(), "") : null();
  }

  std::optional<uint64_t> format;
  bool has_wanted_key = false;
  // The first, after the fields that lead to it.
  std::string mistake;

 private:
  struct Open {
    Slot slot;
    std::string_view key;
  };

  Slot take() {
    const Slot* const list = open_.empty() ? nullptr : &open_.back().slot;
    return list != nullptr && list->item != nullptr ? list->item(list->target) : next_;
  }

  bool open(const Slot& slot, bool fits, const char* found) {
    if (!fits) refuse(slot, found);
    open_.push_back({fits ? slot : Slot()});
    next_ = {};
    return true;
  }

  bool set(const Scalar& value, const char* found) {
    const Slot slot = take();
    try {
      return (slot.set != nullptr && slot.set(slot.target, value)) || refuse(slot, found);
    } catch (const InputError& error) {
      note(error.what());
      return true;
    }
  }

  bool refuse(const Slot& slot, const char* found) {
    if (slot.target != nullptr) note(fmt::format("expected {}, found {}", slot.expected, found));
    return true;
  }

  void note(std::string_view message) {
    if (!mistake.empty()) return;
    for (const Open& each : open_) {
      if (!each.key.empty()) (mistake += each.key) += ": ";
    }
    mistake += message;
  }

  std::vector<Open> open_;
  Slot next_;
  std::string_view origin_;
  std::string_view wanted_key_;
};

void append(std::string& text, std::string_view words) {
  if (std::ranges::all_of(words,
                          [](unsigned char c) { return c >= ' ' && c < 0x80 && c != '"' && c != '\\'; })) {
    ((text += '"') += words) += '"';
  } else {
    text += trim(json_text(Json(words)));
  }
}

// With a point, so that other programs too read it as a fraction.
void append(std::string& text, double number) {
  const size_t start = text.size();
  text += std::isfinite(number) ? fmt::to_string(number) : "null";
  if (text.find_first_of(".el", start) == std::string::npos) text += ".0";
}

void append(std::string& text, std::integral auto value) {
  text += fmt::to_string(value);
}

}  // namespace

void json_detail::fill(const Slot& root, const Json& json) {
  Filler filler(root, "", "");
  filler.replay(json);
  if (!filler.mistake.empty()) throw InputError("{}", filler.mistake);
}

void json_detail::fill(const Slot& root, std::string_view text, std::string_view origin,
                       const FileFormat& format) {
  Filler filler(root, origin, format.key);
  Json::sax_parse(bytes_of(text), bytes_of(text) + text.size(), &filler);
  if (filler.format) format.require_readable(static_cast<int64_t>(*filler.format), origin);
  if (!filler.format || !filler.has_wanted_key) {
    throw InputError("{}: not {}: it needs a whole number as 'format', and '{}'", origin, format.name,
                     format.key);
  }
  if (!filler.mistake.empty()) throw InputError("{}: {}", origin, filler.mistake);
}

void json_detail::append_scalar(std::string& text, const Scalar& value) {
  std::visit([&](auto held) { append(text, held); }, value);
}

void json_detail::append_key(std::string& text, std::string_view name) {
  append(text, name);
  text += ':';
}

void json_detail::close_with(std::string& text, char bracket) {
  if (text.back() == ',') text.pop_back();
  text += bracket;
}

void FileFormat::require_readable(int64_t found, std::string_view origin) const {
  if (found <= newest) return;
  throw InputError("{}: is from a newer matrix: it has format {}, but this release reads up to format {}; {}",
                   origin, found, newest, remedy);
}

std::string json_text(const Json& json, int indent) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace) + "\n";
}

Json parse_json(std::string_view text, std::string_view origin) {
  try {
    return Json::parse(bytes_of(text), bytes_of(text) + text.size());
  } catch (const Json::exception& error) {
    throw syntax_error(origin, error.what());
  }
}

Json json_or_null(std::string_view text) {
  Json json = Json::parse(bytes_of(text), bytes_of(text) + text.size(), nullptr, /*allow_exceptions=*/false);
  return json.is_discarded() ? Json() : std::move(json);
}

Json read_json(const std::filesystem::path& file) {
  return parse_json(read_text(file), file.string());
}

void write_json(const std::filesystem::path& file, const Json& json, int indent) {
  write_file(file, json_text(json, indent));
}

}  // namespace matrix::inline core
