// One rank's datatypes. A file lists one size for each code, but codes are reused once a type is
// freed, so derived types are worked out from the calls that make them. After MPI_Type_vector(4, 2, 5, MPI_INT), its
// code means 32 bytes, strided in blocks of 8, until the next type takes that code.
#pragma once

#include "importers/dumpi/file.hpp"

#include <optional>

namespace motifdeck::importers::dumpi {

constexpr int64_t datatype_null = 1;

struct Datatype {
    // none if the file does not tell.
    int64_t bytes = none;
    Layout layout = Layout::contiguous;
    int64_t block = 0;
    std::optional<Type> element;
};

class Datatypes {
public:
    explicit Datatypes(const std::vector<int64_t> &listed_bytes);

    const Datatype &operator[](int64_t code) const {
        return code < static_cast<int64_t>(types_.size()) ? types_[code] : unknown_;
    }
    // Takes note of a call that makes or measures a type; false for any other. Throws Error.
    bool follow(const DumpiRecord &record);

private:
    Datatype &at(int64_t code);
    Datatype pieces(const DumpiRecord &record, bool places_in_bytes) const;

    std::vector<Datatype> types_;
    Datatype unknown_;
};

// count * each. Throws Error if either is negative, or if the result is beyond any real size.
int64_t checked_product(int64_t count, int64_t each);

} // namespace motifdeck::importers::dumpi
