#include "core/binary/host/pe.hpp"

#include <LIEF/BinaryStream/SpanStream.hpp>
#include <LIEF/PE/Binary.hpp>
#include <LIEF/PE/Import.hpp>
#include <LIEF/PE/Parser.hpp>
#include <LIEF/PE/Section.hpp>
#include <LIEF/logging.hpp>

namespace matrix::binary {

bool is_pe64(Bytes start) {
  constexpr size_t header_pointer = 0x3C;
  if (!start.starts_with("MZ") || !holds_range(start, header_pointer, 4)) return false;
  const auto offset = load<uint32_t>(start, header_pointer, "");
  const Bytes header = holds_range(start, offset, 6) ? start.substr(offset, 6) : Bytes();
  return header == Bytes("PE\0\0\x64\x86", 6) || header == Bytes("PE\0\0\x64\xAA", 6);
}

PeFile read_pe(Bytes bytes) {
  using Header = LIEF::PE::Header;
  LIEF::logging::disable();
  LIEF::PE::ParserConfig config;
  config.parse_signature = config.parse_exports = false;
  config.parse_rsrc = config.parse_reloc = false;
  const auto* const start = reinterpret_cast<const uint8_t*>(bytes.data());
  const auto file = LIEF::PE::Parser::parse(std::make_unique<LIEF::SpanStream>(start, bytes.size()), config);
  if (!file || file->sections().size() != file->header().numberof_sections())
    throw InputError("truncated or corrupt: its PE headers cannot be read");
  PeFile pe{.is_library = file->header().has_characteristic(Header::CHARACTERISTICS::DLL),
            .machine = file->header().machine() == Header::MACHINE_TYPES::AMD64 ? "x86-64" : "aarch64"};
  for (const LIEF::PE::Section& section : file->sections()) {
    if (section.sizeof_raw_data() == 0) continue;
    pe.sections.push_back(
        {section.name(), section.pointerto_raw_data(),
         slice(bytes, section.pointerto_raw_data(), section.sizeof_raw_data(), "a section")});
  }
  for (const LIEF::PE::Import& library : file->imports()) pe.imports.push_back(library.name());
  return pe;
}

}  // namespace matrix::binary
