// Whether a program kept code that could dispatch an orphan's kernels. If it kept none, they are unused and
// not lost: a program that calls only axpy has lost no GEMM.
//
// No symbol leads to an orphan, so two other things tie it to the members that public functions reach:
//
//   - What it refers to, by itself or through other orphans. The table that it registers in is among that.
//   - What holds kernels of the same operation. cuBLAS's orphans refer to nothing at all, and only the code
//     that launches other GEMMs could have a use for theirs.
//
// One tie that was kept is enough, and an orphan with no tie counts as lost: each doubt goes towards a loss.
// There is no doubt about an inert orphan, which the vendor's own shared library cannot dispatch either.
#pragma once

#include <optional>
#include <vector>

#include "core/binary/kernel_table.hpp"
#include "link/coverage/static_library.hpp"

namespace matrix::link {

// By MemberId, whether a binary has or may have each member. `shown` is what its symbols say, and where they
// cannot tell, its kernels do: a function was not linked if it would have brought kernels that are not there.
// If it was `pruned`, a kernel that is not there proves nothing.
std::vector<bool> members_kept(const StaticLibrary& library, std::vector<std::optional<bool>> shown,
                               const binary::KernelTable& kernels, bool pruned);

// By MemberId: for an orphan, whether one of its ties was kept, or nothing if it has none; for any other
// member, whether it was kept itself.
using Uses = std::vector<std::optional<bool>>;
Uses members_in_use(const StaticLibrary& library, const std::vector<bool>& kept);

}  // namespace matrix::link
