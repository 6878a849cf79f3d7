#include "scanner/conda_record.h"

#include <unordered_map>

#include "support/fs/path.h"
#include "support/text/encoding.h"
#include "support/text/json.h"
#include "support/text/text.h"

namespace cswbuild::scanner {
namespace {

std::string string_in(const Json& object, const char* field) {
  const auto found = object.find(field);
  return found != object.end() && !found->is_null() ? found->get<std::string>() : "";
}

/// Each tool spells it in its own way: as a name or a URL, with the platform or without.
std::string channel_name(std::string_view channel, std::string_view subdir) {
  std::vector<std::string_view> parts = split(channel.substr(0, channel.find('?')), "/");
  if (!parts.empty() && parts.back() == subdir) {
    parts.pop_back();
  }
  const bool is_token = parts.size() > 1 && parts[parts.size() - 2] == "t";
  return parts.empty() || is_token ? "" : std::string(parts.back().substr(parts.back().rfind('@') + 1));
}

CondaPackage package_of_record(const Json& record) {
  CondaPackage package{.name = record.at("name"),
                       .version = record.at("version"),
                       .build = string_in(record, "build"),
                       .subdir = string_in(record, "subdir"),
                       .license = string_in(record, "license")};
  package.channel = channel_name(string_in(record, "channel"), package.subdir);
  for (const std::string& line : record.value("depends", std::vector<std::string>())) {
    package.depends.push_back(line.substr(0, line.find_first_of(" <>=!~[")));
  }
  return package;
}

/// conda names the files of a `noarch` package as they were before it placed them.
std::string placed_path(const std::string& path, std::string_view site) {
  if (const auto inside = relative_to(path, "site-packages")) {
    return join_path(site, *inside);
  }
  const auto script = relative_to(path, "python-scripts");
  return script ? join_path("bin", *script) : path;
}

void describe_file(const Json& row, CondaFile& file) {
  const std::string packed = string_in(row, "sha256");
  const std::string installed = string_in(row, "sha256_in_prefix");
  const std::string placeholder = string_in(row, "prefix_placeholder");
  const std::string mode = string_in(row, "file_mode");
  file.names_prefix = !placeholder.empty() || string_in(row, "path_type").ends_with("entry_point") ||
                      (!installed.empty() && installed != packed);
  file.room = placeholder.empty() ? usual_placeholder_size : placeholder.size();
  if (!mode.empty()) {
    file.mode = mode == "binary" ? Relocation::Mode::binary : Relocation::Mode::text;
  }
  if (const auto hash = from_hex(installed.empty() && !file.names_prefix ? packed : installed);
      hash && !hash->empty()) {
    file.hash = pyspec::record_hash(*hash);
  }
  if (const Json size = row.value("size_in_bytes", Json()); size.is_number_unsigned() && !file.names_prefix) {
    file.size = size.get<std::uint64_t>();
  }
}

std::vector<CondaFile> files_of_record(const Json& record, std::string_view site) {
  std::unordered_map<std::string, const Json*> rows;
  if (const auto data = record.find("paths_data"); data != record.end() && data->contains("paths")) {
    for (const Json& row : data->at("paths")) {
      rows.emplace(placed_path(row.at("_path"), site), &row);
    }
  }
  std::vector<CondaFile> files;
  for (const std::string& path : record.at("files").get<std::vector<std::string>>()) {
    if (is_cached_bytecode(path)) {
      continue;
    }
    // Of a file that has no row, nothing is known.
    CondaFile& file = files.emplace_back(CondaFile{.path = path, .names_prefix = true, .room = usual_placeholder_size});
    if (const auto row = rows.find(path); row != rows.end()) {
      describe_file(*row->second, file);
    }
  }
  return files;
}

}  // namespace

CondaRecord parse_conda_record(std::string_view text, std::string_view site) {
  return read_json(text, "it", [&](const Json& record) {
    return CondaRecord{package_of_record(record), files_of_record(record, site)};
  });
}

std::string format_conda_record(const CondaPackage& package, const std::vector<std::string>& files) {
  return to_text({{"name", package.name},
                  {"version", package.version},
                  {"build", package.build},
                  {"subdir", package.subdir},
                  {"channel", package.channel},
                  {"license", package.license},
                  {"depends", package.depends},
                  {"files", files}},
                 2) +
         "\n";
}

}  // namespace cswbuild::scanner
