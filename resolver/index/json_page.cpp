#include "resolver/index/page.h"
#include "support/text/json.h"

namespace cswbuild::resolver {
namespace {

/// Takes a project page event by event, so that only the files that are kept are ever held.
class JsonPageReader final : public Json::json_sax_t {
 public:
  JsonPageReader(const Url& url, const KeepFile& keep) : url_(url), keep_(keep) {}

  PublishedFiles finish() {
    if (!has_file_list_) {
      throw Error::malformed("it sent JSON that has no list of `files`");
    }
    return std::move(files_);
  }

  bool start_object(std::size_t /*size*/) override { return descend(); }

  bool end_object() override {
    if (at_file_field()) {
      finish_file();
    }
    return ascend();
  }

  bool start_array(std::size_t /*size*/) override {
    has_file_list_ |= keys_.size() == 1 && keys_[0] == "files";
    return descend();
  }

  bool end_array() override { return ascend(); }

  bool key(string_t& name) override {
    keys_.back() = name;
    return true;
  }

  bool string(string_t& value) override {
    if (at_file_field("filename")) {
      file_.name = value;
    } else if (at_file_field("url")) {
      file_.url = value;
    } else if (at_file_field("requires-python")) {
      file_.requires_python = value;
    } else if (at_file_field("yanked") && !value.empty()) {
      file_.yanked = value;
    } else if (keys_.size() == 4 && keys_[0] == "files" && keys_[2] == "hashes") {
      if (file_.hash.empty() || keys_[3] == "sha256") {
        file_.hash = keys_[3] + "=" + value;
      }
    } else if (keys_.size() == 2 && keys_[0] == "meta" && keys_[1] == "api-version") {
      check_api_version(value);
    }
    return other_value();
  }

  bool boolean(bool value) override {
    if (value && at_file_field("yanked")) {
      file_.yanked = "";
    }
    return other_value();
  }

  bool number_unsigned(number_unsigned_t value) override {
    if (at_file_field("size")) {
      file_.size = value;
    }
    return other_value();
  }

  bool null() override { return other_value(); }
  bool number_integer(number_integer_t /*value*/) override { return other_value(); }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return other_value(); }
  bool binary(binary_t& /*value*/) override { return other_value(); }

  bool parse_error(std::size_t position, const std::string& /*token*/, const Json::exception& /*error*/) override {
    throw Error::malformed(fmt::format("it sent JSON that breaks off or is malformed at byte {}", position));
  }

 private:
  [[nodiscard]] bool at_file_field() const { return keys_.size() == 3 && keys_[0] == "files"; }
  [[nodiscard]] bool at_file_field(std::string_view name) const { return at_file_field() && keys_[2] == name; }

  [[nodiscard]] bool other_value() const {
    if (keys_.size() == 2 && keys_[0] == "files") {
      throw Error::malformed("it lists a file that is no JSON object");
    }
    return true;
  }

  bool descend() {
    if (std::ssize(keys_) == json_depth_limit) {
      throw Error::malformed(fmt::format("it sent JSON that is nested deeper than {} levels", json_depth_limit));
    }
    keys_.emplace_back();
    return true;
  }

  bool ascend() {
    keys_.pop_back();
    return true;
  }

  void finish_file() {
    if (file_.name.empty() || file_.url.empty()) {
      throw Error::malformed("it lists a file without a `filename` or a `url`");
    }
    if (keep_(file_.name)) {
      files_.push_back(anchored(std::move(file_), url_));
    }
    file_ = {};
  }

  const Url& url_;
  const KeepFile& keep_;
  std::vector<std::string> keys_;  ///< The way to the value at hand; empty for an array.
  PublishedFile file_;
  PublishedFiles files_;
  bool has_file_list_ = false;
};

}  // namespace

PublishedFiles parse_json_page(std::string_view text, const Url& url, const KeepFile& keep) {
  JsonPageReader reader(url, keep);
  Json::sax_parse(text, &reader);
  return reader.finish();
}

}  // namespace cswbuild::resolver
