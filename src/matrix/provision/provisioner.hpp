// From cells to the toolkit and the cuDNN that each one builds with.
#pragma once

#include "matrix/plan/cells.hpp"
#include "matrix/provision/catalog.hpp"
#include "matrix/provision/lock_file.hpp"
#include "matrix/provision/python_packages.hpp"
#include "matrix/provision/tree.hpp"
#include "matrix/provision/unpack.hpp"

namespace matrix::provision {

struct ProvisionOptions {
  NetworkOptions network;
  std::optional<fs::path> lock_file;
};

// What one cell needs of one offer.
struct Order {
  Request request;
  bool archives = false;
  bool tools = false;
  // Of those that are had only on request.
  std::set<std::string> libraries;
  // Of the others, those that the cell does without.
  std::vector<std::string> unused;
  // For a cross build, which runs this machine's nvcc and nvprune.
  bool only_programs = false;

  auto operator<=>(const Order&) const = default;
};

struct CellTrees {
  Tree cuda;
  Tree cudnn;

  const Tree& of(const NvidiaLibrary& library) const {
    return library.component == name_of(plan::Component::cuda) ? cuda : cudnn;
  }
};

struct Download {
  plan::SourceKind source = plan::SourceKind::automatic;
  OfferedFile package;
};

class Provisioner {
 public:
  Provisioner(Store& store, plan::SourceSpecs sources, const ProvisionOptions& options);

  Provisioner(const Provisioner&) = delete;
  Provisioner& operator=(const Provisioner&) = delete;

  PythonPackages& python() { return python_; }
  plan::SourceSpecs& sources() { return sources_; }

  // Chooses each cell's sources, and stops the cells that have none. Downloads only indexes.
  // `with_tools` asks for nvcc in every cell.
  void resolve(std::vector<plan::Cell>& cells, bool with_tools = false);
  // What the resolved cells need and the store lacks.
  std::vector<Download> downloads() const;
  // For each cell; empty for one that is stopped, before or by this.
  std::vector<std::optional<CellTrees>> provide(std::vector<plan::Cell>& cells);

  // One component on its own.
  Tree provide(const Order& order);

 private:
  const Offer& offer_for(const Order& order);
  [[noreturn]] void lack_archives(const NvidiaLibrary& library, const Offer& offer) const;
  Offer own_offer(const Request& request, const plan::SourceSpec& spec);
  std::vector<OfferedFile> packages_for(const Order& order) const;
  void add_order(const Order& order);
  void add_missing_libraries(const Order& order);
  void fetch_packages();
  std::optional<Order> programs_for(const Order& order) const;
  FileMap files_of(const Order& order, std::vector<PackageRecord>& records, std::string& unpinned);
  void pin(const Order& order, const std::vector<PackageRecord>& records);
  const Tree& tree_for(const Order& order);
  Tree make_tree(const Order& order);

  Store& store_;
  plan::SourceSpecs sources_;
  NetworkOptions network_;
  Catalog catalog_;
  LockFile lock_;
  PythonPackages python_;
  std::map<plan::Component, std::vector<Installed>> installed_;
  std::map<Request, Offer> offers_;
  std::map<std::string, std::pair<Order, Order>> cell_orders_;
  std::set<Order> orders_;
  // By location and libraries. A failure is kept, so that it is not tried again for each cell.
  std::map<std::string, std::exception_ptr> failures_;
  std::map<Order, Tree> trees_;
};

// Puts the versions that are installed in the place of the axis value `installed`.
void expand_installed(plan::MatrixFile& matrix);

}  // namespace matrix::provision
