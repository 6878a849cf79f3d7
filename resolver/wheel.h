#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "pyspec/record.h"
#include "support/archive/zip.h"

namespace cswbuild::resolver {

/// The folders that a wheel installs into. `site` is both purelib and platlib, which are one in a venv.
enum class Scheme : std::uint8_t { site, scripts, headers, data };

struct WheelFile {
  ZipMember member;
  pyspec::RecordRow row;  ///< Without a hash for RECORD and its signatures, and wherever RECORD gives none.
  Scheme scheme = Scheme::site;
  std::string path;  ///< Inside the scheme's folder, which it never leaves.
};

/// Where one distribution's schemes are, relative to the venv.
struct InstallFolders {
  std::string site;     ///< "lib/python3.11/site-packages".
  std::string headers;  ///< "include/site/python3.11/greenlet".

  [[nodiscard]] std::string path_of(const WheelFile& file) const;
};

/// A wheel whose members are just those of its RECORD. Opening it reads the zip's directory and RECORD alone.
/// What it refuses is an error with the code `bad-wheel`.
class Wheel {
 public:
  explicit Wheel(RandomAccess source);

  /// "numpy-2.1.0.dist-info".
  [[nodiscard]] const std::string& dist_info() const { return dist_info_; }
  [[nodiscard]] const std::string& name() const { return zip_.name(); }

  /// "`a.whl` is refused: cause".
  [[nodiscard]] Error refusal(std::string_view cause) const { return zip_.refusal(cause); }

  /// Sorted by the members' names. No two install to one place.
  [[nodiscard]] const std::vector<WheelFile>& files() const { return files_; }
  [[nodiscard]] const WheelFile* find(std::string_view member_name) const;

  /// The reader checks the bytes against RECORD's SHA-256, and may outlive the wheel.
  [[nodiscard]] std::unique_ptr<Reader> open(const WheelFile& file) const;

  /// Reads a file of the dist-info, such as "METADATA". Empty where there is none.
  [[nodiscard]] std::string read_info(std::string_view name) const;

  /// Reads every member, and so throws if any is corrupt.
  void check_contents() const;

 private:
  Zip zip_;
  std::string dist_info_;
  std::vector<WheelFile> files_;
};

}  // namespace cswbuild::resolver
