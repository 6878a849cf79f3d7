#include "export/venv/conda_records.h"

#include <fmt/core.h>

#include <atomic>

#include "contents/entries.h"
#include "scanner/conda_record.h"
#include "support/text/encoding.h"
#include "support/text/json.h"
#include "support/text/text.h"
#include "support/threads/parallel.h"

namespace cswbuild::exports {
namespace {

/// A build's name ends with its number, as "h4bc722e_7" does.
std::uint64_t build_number_in(std::string_view build) {
  return parse_unsigned(build.substr(build.find_last_not_of("0123456789") + 1)).value_or(0);
}

/// What a hand edit replaced is not known. Its file gets a hash that it cannot have, and so still counts as edited.
Json conda_row(const Entry& file, const VenvContents& venv, const std::set<std::string>& edited, Memo& memo) {
  const std::string_view path = contents::without_prefix(file.path);
  if (file.kind != FileKind::regular) {
    return {{"_path", path}, {"path_type", "softlink"}};
  }
  const bool is_edited =
      edited.contains(path_from(venv.site_folder, path)) || edited.contains(path_from("conda-meta", path));
  const std::string hash = is_edited ? std::string(64, '0') : to_hex(memo.sha256_of(file));
  Json row{{"_path", path},
           {"path_type", "hardlink"},
           {"sha256", hash},
           {"sha256_in_prefix", hash},
           {"size_in_bytes", file.size}};
  if (venv.relocated.contains(file.path)) {
    row["prefix_placeholder"] = "/" + std::string(scanner::usual_placeholder_size - 1, '_');
  }
  return row;
}

Json completed(Json record, const VenvContents& venv, const std::set<std::string>& edited, Memo& memo) {
  Json files = Json::array();
  Json rows = Json::array();
  for (const std::string& path : record.at("files").get<std::vector<std::string>>()) {
    if (const Entry* file = contents::find_entry(venv.entries, contents::under_prefix(path))) {
      files.push_back(path);
      rows.push_back(conda_row(*file, venv, edited, memo));
    }
  }
  const std::string build = record.at("build");
  record["build_number"] = build_number_in(build);
  record["fn"] = fmt::format("{}-{}-{}.conda", record.at("name").get<std::string>(),
                             record.at("version").get<std::string>(), build);
  record["files"] = std::move(files);
  record["paths_data"] = {{"paths", std::move(rows)}, {"paths_version", 1}};
  return record;
}

}  // namespace

bool complete_conda_records(VenvContents& venv, const std::set<std::string>& edited, Workspace& workspace) {
  const auto records = contents::entries_starting(venv.entries, contents::under_prefix("conda-meta/"));
  std::vector<std::string> texts(records.size());
  std::atomic<bool> lists_files = false;
  parallel_for(records.size(), workspace.jobs, [&](std::size_t i) {
    const Entry& entry = records[i];
    if (entry.kind == FileKind::regular && entry.path.ends_with(".json")) {
      const std::string what = fmt::format("`{}`", entry.path);
      const Json record = read_json(read_all(*entry.open(), scanner::conda_record_size_limit, what), what,
                                    [&](const Json& json) { return completed(json, venv, edited, workspace.memo); });
      if (!record.at("files").empty()) {
        lists_files = true;
      }
      texts[i] = to_text(record, 2) + "\n";
    }
  });
  for (std::size_t i = 0; i < records.size(); ++i) {
    if (!texts[i].empty()) {
      venv.entries[&records[i] - venv.entries.data()] = Entry::bytes(records[i].path, std::move(texts[i]));
    }
  }
  return lists_files;
}

}  // namespace cswbuild::exports
