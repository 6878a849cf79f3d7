#include "explain/null_store.h"

namespace cswbuild::explain {
namespace {

class NullStore final : public registry::Store {
 public:
  void connect() override {}
  bool has_blob(const registry::Descriptor& /*descriptor*/) override { return true; }
  registry::Transfer put_blob(const registry::Blob& /*blob*/) override { return registry::Transfer::present; }
  std::unique_ptr<Reader> open_blob(const registry::Descriptor& /*descriptor*/) override {
    throw std::logic_error("this store keeps no blob");
  }
  std::optional<registry::RawManifest> get_manifest(const std::string& /*reference*/) override { return std::nullopt; }
  void put_manifest(const registry::RawManifest& /*manifest*/, const std::vector<std::string>& /*tags*/,
                    const registry::Referrers& /*referrers*/) override {}
  [[nodiscard]] std::string image_name(const registry::Digest& digest, const std::string& /*tag*/) const override {
    return digest.text();
  }
};

}  // namespace

std::shared_ptr<registry::Store> null_store() { return std::make_shared<NullStore>(); }

}  // namespace cswbuild::explain
